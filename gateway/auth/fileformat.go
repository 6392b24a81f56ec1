package auth

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// keyFile is the content of a key file. Keys are sorted by id and accounts by
// name, and neither slice is changed in place once it is shared.
type keyFile struct {
	Version   int      `json:"version"`
	Suspended []string `json:"suspended_accounts"`
	Keys      []Key    `json:"keys"`
}

// decodeKeyFile refuses whatever writing the file again would lose. An empty
// file has nothing to lose, and holds no keys.
func decodeKeyFile(data []byte) (keyFile, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return keyFile{Version: FormatVersion}, nil
	}
	var file keyFile
	err := json.Unmarshal(data, &file, json.RejectUnknownMembers(true))
	if err == nil {
		err = file.sortAndValidate()
	}
	if err == nil {
		return file, nil
	}
	var head struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(data, &head) == nil && head.Version > FormatVersion {
		return keyFile{}, fmt.Errorf("has format version %d, and this mcpgate reads only %d; upgrade mcpgate", head.Version, FormatVersion)
	}
	return keyFile{}, fmt.Errorf("is damaged; repair it or restore a backup: %w", err)
}

func (f *keyFile) sortAndValidate() error {
	if f.Version != FormatVersion {
		return errors.New("it has no known format version")
	}
	for i, key := range f.Keys {
		if err := key.Validate(); err != nil {
			return fmt.Errorf("key number %d: %w", i+1, err)
		}
	}
	slices.Sort(f.Suspended)
	f.Suspended = slices.Compact(f.Suspended)
	slices.SortFunc(f.Keys, func(a, b Key) int { return compareID(a, b.Hash.ID()) })
	for i := 1; i < len(f.Keys); i++ {
		if id := f.Keys[i].Hash.ID(); id == f.Keys[i-1].Hash.ID() {
			return fmt.Errorf("the key %s is there twice", id)
		}
	}
	return nil
}

func (f *keyFile) encode() ([]byte, error) {
	data, err := json.Marshal(f, jsontext.Multiline(true))
	return append(data, '\n'), err
}

func compareID(key Key, id string) int { return strings.Compare(key.Hash.ID(), id) }

func (f *keyFile) index(id string) (int, bool) { return slices.BinarySearchFunc(f.Keys, id, compareID) }

func (f *keyFile) entry(key Key) Entry {
	_, suspended := slices.BinarySearch(f.Suspended, key.Account)
	return Entry{Key: key, Suspended: suspended}
}

func (f *keyFile) add(key Key) error {
	i, found := f.index(key.Hash.ID())
	if found {
		return ErrKeyExists
	}
	f.Keys = slices.Concat(f.Keys[:i], []Key{key}, f.Keys[i:])
	return nil
}

func (f *keyFile) delete(id string) error {
	i, found := f.index(id)
	if !found {
		return ErrNoSuchKey
	}
	f.Keys = slices.Concat(f.Keys[:i], f.Keys[i+1:])
	return nil
}

func (f *keyFile) setSuspended(account string, suspended bool) error {
	i, was := slices.BinarySearch(f.Suspended, account)
	switch {
	case !was && !slices.ContainsFunc(f.Keys, func(key Key) bool { return key.Account == account }):
		return ErrNoSuchAccount
	case suspended && !was:
		f.Suspended = slices.Concat(f.Suspended[:i], []string{account}, f.Suspended[i:])
	case !suspended && was:
		f.Suspended = slices.Concat(f.Suspended[:i], f.Suspended[i+1:])
	}
	return nil
}
