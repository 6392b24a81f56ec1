package auth

import (
	"errors"
	"os"
)

// replaceFile comes as near to an atomic swap as Windows does. Its caller
// holds the lock, so the temporary name is free.
func replaceFile(path string, data []byte) error {
	file, err := os.Create(path + ".tmp")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
