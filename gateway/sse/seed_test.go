package sse

import "flag"

// Properties run the same cases each time, unless -rapid.seed asks for others.
func init() { _ = flag.Set("rapid.seed", "1") }
