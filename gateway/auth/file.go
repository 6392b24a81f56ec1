package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpgate/mcpgate/config"
)

const (
	lockPatience = time.Minute
	lockRetry    = 10 * time.Millisecond
	// coarsestClock is the largest step of a file system's timestamps. Within
	// it a file can change again and look the same from outside.
	coarsestClock = 2 * time.Second
)

// File is a [Store] in one JSON file, which is held in memory. A writer locks
// <path>.lock and replaces the file whole, so a reader needs no lock and a
// crash leaves either the old file or the new.
type File struct {
	path string
	// mu orders the replacing of latest.
	mu     sync.Mutex
	latest atomic.Pointer[snapshot]
}

// snapshot is the file at one moment.
type snapshot struct {
	keyFile
	// damage is why there is no content.
	damage   error
	checksum [sha256.Size]byte
	revision uint64
	// info is nil if there was no file.
	info fs.FileInfo
	// settled means that any later change must alter info.
	settled bool
}

// OpenFile reads a key file. One that does not exist yet holds no keys.
func OpenFile(path string) (*File, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	f := &File{path: path}
	f.latest.Store(&snapshot{})
	if _, err := f.read(); err != nil {
		return nil, err
	}
	return f, nil
}

// Revision implements [Store].
func (f *File) Revision(context.Context) (string, error) {
	read := f.current
	if !f.latest.Load().settled {
		read = f.read
	}
	s, err := read()
	if err != nil {
		return "", err
	}
	return strconv.FormatUint(s.revision, 10), nil
}

// Find implements [Store].
func (f *File) Find(_ context.Context, id string) (Entry, error) {
	s, err := f.current()
	if err != nil {
		return Entry{}, err
	}
	i, found := s.index(id)
	if !found {
		return Entry{}, ErrNoSuchKey
	}
	return s.entry(s.Keys[i]), nil
}

// List implements [Store].
func (f *File) List(context.Context) ([]Entry, error) {
	s, err := f.read()
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(s.Keys))
	for i, key := range s.Keys {
		entries[i] = s.entry(key)
	}
	return entries, nil
}

// Add implements [Store].
func (f *File) Add(ctx context.Context, key Key) error {
	return f.update(ctx, func(content *keyFile) error { return content.add(key) })
}

// Delete implements [Store].
func (f *File) Delete(ctx context.Context, id string) error {
	return f.update(ctx, func(content *keyFile) error { return content.delete(id) })
}

// SetSuspended implements [Store].
func (f *File) SetSuspended(ctx context.Context, account string, suspended bool) error {
	return f.update(ctx, func(content *keyFile) error { return content.setSuspended(account, suspended) })
}

// current reads the file only if it looks changed.
func (f *File) current() (*snapshot, error) {
	if s := f.latest.Load(); s.looksLike(f.path) {
		return s, s.damage
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.latest.Load(); s.looksLike(f.path) {
		return s, s.damage
	}
	return f.readLocked()
}

func (s *snapshot) looksLike(path string) bool {
	info, err := os.Stat(path)
	if err != nil || s.info == nil {
		return s.info == nil && errors.Is(err, fs.ErrNotExist)
	}
	return os.SameFile(info, s.info) && info.Size() == s.info.Size() && info.ModTime().Equal(s.info.ModTime())
}

// read always reads the file, but decodes it only if its bytes have changed.
func (f *File) read() (*snapshot, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.readLocked()
}

func (f *File) readLocked() (*snapshot, error) {
	s := *f.latest.Load()
	// Taken before the content, so that a change in between is read again.
	s.info, _ = os.Stat(f.path)
	s.settled = s.info == nil || time.Since(s.info.ModTime()).Abs() > coarsestClock
	data, err := config.ReadText(f.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the key file: %w", err)
	}
	if checksum := sha256.Sum256(data); checksum != s.checksum {
		s.checksum = checksum
		s.revision++
		if s.keyFile, s.damage = decodeKeyFile(data); s.damage != nil {
			s.damage = fmt.Errorf("the key file %s %w", f.path, s.damage)
		}
	}
	f.latest.Store(&s)
	return &s, s.damage
}

// update applies change to the file as it is on disk, while no other process can.
func (f *File) update(ctx context.Context, change func(*keyFile) error) error {
	// Replacing a link would part it from the processes that use its target.
	target, err := filepath.EvalSymlinks(f.path)
	if err != nil {
		target = f.path
	}
	lock, err := lockBeside(ctx, target)
	if err != nil {
		return fmt.Errorf("cannot lock the key file: %w", err)
	}
	defer lock.Close()

	before, err := f.read()
	if err != nil {
		return err
	}
	content := before.keyFile
	if err := change(&content); err != nil {
		return err
	}
	if err := f.write(target, content); err != nil {
		return fmt.Errorf("cannot write the key file: %w", err)
	}
	return nil
}

func lockBeside(ctx context.Context, path string) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	lock := flock.New(path + ".lock")
	_, err := lock.TryLockContext(ctx, lockRetry)
	return lock, err
}

// write keeps content in memory too, which spares this process the decoding.
func (f *File) write(target string, content keyFile) error {
	data, err := content.encode()
	if err != nil {
		return err
	}
	s := &snapshot{keyFile: content, checksum: sha256.Sum256(data)}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := replaceFile(target, data); err != nil {
		return err
	}
	s.info, _ = os.Stat(f.path)
	s.revision = f.latest.Load().revision + 1
	f.latest.Store(s)
	return nil
}
