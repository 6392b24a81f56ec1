package auth

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/mcpgate/mcpgate/config"
)

const maxAdminBody = 16 << 10

// KeyRequest is the body of POST /keys. The key itself never leaves the
// process that made it.
type KeyRequest struct {
	Hash    Hash   `json:"sha256"`
	Account string `json:"account"`
	Plan    string `json:"plan,omitzero"`
	// ExpiresIn is zero for a key that never expires.
	ExpiresIn config.Duration `json:"expires_in,omitzero"`
}

// AccountRequest is the body of POST /accounts/suspend and /accounts/resume.
type AccountRequest struct {
	Account string `json:"account"`
}

// KeyInfo is what the admin API tells of a key.
type KeyInfo struct {
	ID      string    `json:"id"`
	Account string    `json:"account"`
	Plan    string    `json:"plan"`
	Status  KeyStatus `json:"status"`
	Created time.Time `json:"created,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
}

// KeyStatus says whether a key is admitted, and if not, why.
type KeyStatus string

// The values of [KeyStatus].
const (
	KeyActive    KeyStatus = "active"
	KeyExpired   KeyStatus = "expired"
	KeySuspended KeyStatus = "suspended"
)

func (e Entry) info(now time.Time) KeyInfo {
	status := KeyActive
	if !e.Expires.IsZero() && !now.Before(e.Expires) {
		status = KeyExpired
	} else if e.Suspended {
		status = KeySuspended
	}
	return KeyInfo{ID: e.Hash.ID(), Account: e.Account, Plan: e.Plan, Status: status, Created: e.Created, Expires: e.Expires}
}

// Admin returns the routes that manage keys. They trust whoever reaches them.
// A failure is answered as {"error":"sentence"}.
//
//	GET    /keys              every [KeyInfo], oldest first
//	POST   /keys              takes a [KeyRequest], and gives its [KeyInfo]
//	DELETE /keys/{id}
//	POST   /accounts/suspend  takes an [AccountRequest]
//	POST   /accounts/resume   takes an [AccountRequest]
func (a *Authenticator) Admin() http.Handler {
	switch {
	case a.service != nil:
		return failure(http.StatusConflict, "this gateway's keys and accounts are managed in its accounts service; these commands need keys file or keys redis")
	case a.stored == nil:
		return failure(http.StatusConflict, "this gateway stores no keys; add keys file <path> or keys redis to its settings")
	}
	routes := admin{store: a.stored.store, watch: a.stored.watch}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /keys", routes.list)
	mux.HandleFunc("POST /keys", routes.create)
	mux.HandleFunc("DELETE /keys/{id}", routes.delete)
	mux.HandleFunc("POST /accounts/suspend", routes.setSuspended(true))
	mux.HandleFunc("POST /accounts/resume", routes.setSuspended(false))
	mux.Handle("/", failure(http.StatusNotFound, "there is no such route for keys or accounts"))
	return mux
}

type admin struct {
	store Store
	watch *watch
}

func (a admin) list(w http.ResponseWriter, r *http.Request) {
	entries, err := a.store.List(r.Context())
	if err != nil {
		writeStoreError(w, err)
		return
	}
	now := time.Now()
	keys := make([]KeyInfo, len(entries))
	for i, entry := range entries {
		keys[i] = entry.info(now)
	}
	slices.SortFunc(keys, func(a, b KeyInfo) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	writeJSON(w, http.StatusOK, keys)
}

func (a admin) create(w http.ResponseWriter, r *http.Request) {
	request, ok := readJSON[KeyRequest](w, r)
	if !ok {
		return
	}
	now := time.Now().UTC().Truncate(time.Millisecond)
	key := Key{Hash: request.Hash, Account: request.Account, Plan: request.Plan, Created: now}
	if request.ExpiresIn != 0 {
		key.Expires = now.Add(time.Duration(request.ExpiresIn))
	}
	if err := key.Validate(); err != nil {
		writeError(w, http.StatusBadRequest, err.Error())
		return
	}
	if err := a.store.Add(r.Context(), key); err != nil {
		writeStoreError(w, err)
		return
	}
	// The key is stored, so not learning its account's standing is no failure.
	found, _ := a.store.Find(r.Context(), key.Hash.ID())
	writeJSON(w, http.StatusCreated, Entry{Key: key, Suspended: found.Suspended}.info(now))
}

func (a admin) delete(w http.ResponseWriter, r *http.Request) {
	a.finishChange(w, a.store.Delete(r.Context(), r.PathValue("id")))
}

func (a admin) setSuspended(suspended bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if request, ok := readJSON[AccountRequest](w, r); ok {
			a.finishChange(w, a.store.SetSuspended(r.Context(), request.Account, suspended))
		}
	}
}

// finishChange makes a change hold on this instance before it is reported.
func (a admin) finishChange(w http.ResponseWriter, err error) {
	if err != nil {
		writeStoreError(w, err)
		return
	}
	a.watch.changed()
	w.WriteHeader(http.StatusNoContent)
}

// readJSON answers the request itself if its body is no T.
func readJSON[T any](w http.ResponseWriter, r *http.Request) (body T, ok bool) {
	err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, maxAdminBody), &body, json.RejectUnknownMembers(true))
	if err != nil {
		writeError(w, http.StatusBadRequest, "the request cannot be read: "+err.Error())
	}
	return body, err == nil
}

func failure(status int, sentence string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { writeError(w, status, sentence) }
}

func writeStoreError(w http.ResponseWriter, err error) {
	status := http.StatusServiceUnavailable
	switch {
	case errors.Is(err, ErrNoSuchKey), errors.Is(err, ErrNoSuchAccount):
		status = http.StatusNotFound
	case errors.Is(err, ErrKeyExists):
		status = http.StatusConflict
	}
	writeError(w, status, err.Error())
}

func writeError(w http.ResponseWriter, status int, sentence string) {
	writeJSON(w, status, struct {
		Error string `json:"error"`
	}{sentence})
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body) // fails only if the client has left
}
