package config

// Keys says where API keys are verified.
type Keys struct {
	Source KeySource `json:"source"`
	// File is the key file, for the source "file".
	File string `json:"file,omitempty"`
	// URL is the accounts service, for the source "service". It may hold a secret.
	URL string `json:"url,omitempty"`
	// Cache is the longest that a verdict is reused. Default: 60s.
	Cache *Duration `json:"cache,omitempty"`
	// Optional admits a request with no credential, as a caller by address.
	Optional bool `json:"optional,omitempty"`
}

// KeySource is the choice of where API keys are verified.
type KeySource string

// The values of [KeySource].
const (
	KeysFile    KeySource = "file"
	KeysRedis   KeySource = "redis"
	KeysService KeySource = "service"
)

// OAuth is either Upstream, with Paths, or an Issuer, with Resource and Scopes.
type OAuth struct {
	// Upstream forwards OAuth's routes to a server that does its own sign-in.
	Upstream bool `json:"upstream,omitempty"`
	// Paths are forwarded too. One that ends in * is a prefix.
	Paths []string `json:"paths,omitempty"`

	// Issuer is the authorization server whose tokens are admitted.
	Issuer string `json:"issuer,omitempty"`
	// Resource is the endpoint's public URL, which a token's audience must
	// name. Default: the URL that the client called, if its host is one that
	// the configuration names.
	Resource string `json:"resource,omitempty"`
	// Scopes must all be granted by a token.
	Scopes []string `json:"scopes,omitempty"`
}
