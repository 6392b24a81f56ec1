package testbed

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/gofrs/flock"
)

// Root returns the top of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Binary returns the path of mcpgate as built from this checkout, or the one
// that MCPGATE_BINARY names.
func Binary(t T) string {
	t.Helper()
	path, err := built()
	if err != nil {
		t.Fatalf("building mcpgate: %v", err)
	}
	return path
}

// built keeps the binary in the user's cache, where "go build" finds it up to
// date and spares each test package the link.
var built = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("MCPGATE_BINARY"); path != "" {
		return path, nil
	}
	// "go test" reuses a result unless a directory that the test has read changes.
	for _, sources := range []string{"caddymodule", "config", "deploy", "gateway"} {
		_ = filepath.WalkDir(filepath.Join(Root(), sources), func(string, fs.DirEntry, error) error { return nil })
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "mcpgate-testbed", fmt.Sprintf("%.8x", sha256.Sum256([]byte(Root()))))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	path := filepath.Join(dir, "mcpgate")
	build := exec.Command("go", "build", "-o", path, "./deploy/mcpgate")
	build.Dir = Root()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
})
