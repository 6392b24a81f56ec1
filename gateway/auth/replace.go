//go:build !windows

package auth

import (
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// replaceFile swaps in new content at once, and returns when it is on disk.
// The file keeps its permissions; a new one is for its owner alone.
func replaceFile(path string, data []byte) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(dir.Name())); err != nil {
		return err
	}
	return dir.Sync()
}
