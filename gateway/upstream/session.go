package upstream

import "strings"

// Session is an upstream's session id, and the tag of the replica that issued it.
// Written as one id, it takes any gateway to that replica with no shared state.
type Session struct {
	Replica, ID string
}

// ParseSession reads what [Session.String] wrote. Other text gives a session
// of a replica that does not exist.
func ParseSession(text string) Session {
	replica, id, _ := strings.Cut(text, ".")
	if replica == "" || id == "" {
		return Session{Replica: "none"}
	}
	return Session{Replica: replica, ID: id}
}

func (s Session) String() string { return s.Replica + "." + s.ID }
