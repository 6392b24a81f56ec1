package config

import "fmt"

// Error is a wrong setting. Its text says how to fix it, and quotes no secret.
type Error struct {
	// Setting is the Caddyfile's words that lead to the fault, such as
	// "limit search per" or "tools lock". It is empty for the whole directive.
	Setting string
	// Value is the one of a list's values that is wrong, if the setting is a list.
	Value string
	Err   error
}

// Errorf returns an [*Error] about setting.
func Errorf(setting, format string, args ...any) error {
	return &Error{Setting: setting, Err: fmt.Errorf(format, args...)}
}

// Wrap returns err as an [*Error] about setting, or nil if err is nil.
func Wrap(setting string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Setting: setting, Err: err}
}

func (e *Error) Error() string {
	if e.Setting == "" {
		return e.Err.Error()
	}
	return e.Setting + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }
