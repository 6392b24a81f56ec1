package auth

import "errors"

// The ways in which a credential is not admitted. Match them with [errors.Is].
var (
	ErrInvalid      = refuse(nil, "the key or token is not valid")
	ErrExpired      = refuse(nil, "the key or token has expired")
	ErrSuspended    = refuse(nil, "the account is suspended")
	ErrScope        = refuse(nil, "the token lacks a required scope")
	ErrUnverifiable = refuse(nil, "the key or token cannot be verified now")
	// ErrStranger means that only [Authenticator.Ask] can tell.
	ErrStranger = refuse(nil, "the key has not been verified yet")
)

var (
	errUnknownKey = refuse(ErrInvalid, "the key is unknown or was deleted")
	errKeyExpired = refuse(ErrExpired, "the key has expired")

	errMalformed    = refuse(ErrInvalid, "the token is not a JWT signed with a public-key algorithm")
	errIssuer       = refuse(ErrInvalid, "the token is from another issuer")
	errSignature    = refuse(ErrInvalid, "the token is not signed by a key of its issuer")
	errAudience     = refuse(ErrInvalid, "the token is for another audience")
	errNoExpiry     = refuse(ErrInvalid, "the token has no expiry")
	errNoSubject    = refuse(ErrInvalid, "the token has no subject")
	errNotYet       = refuse(ErrInvalid, "the token is not valid yet")
	errTokenExpired = refuse(ErrExpired, "the token has expired")
)

// refusal is an error whose text is fixed, and so safe to show to a client.
type refusal struct {
	kind   error
	phrase string
}

func refuse(kind error, phrase string) error { return &refusal{kind: kind, phrase: phrase} }

func (r *refusal) Error() string { return r.phrase }
func (r *refusal) Unwrap() error { return r.kind }

// Explain returns a short fixed phrase about err for the client.
func Explain(err error) string {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.phrase
	}
	return ErrUnverifiable.Error()
}
