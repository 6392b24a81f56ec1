package auth

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

func TestChangesHoldAtOnceHereAndWithinASecondElsewhere(t *testing.T) {
	keys := fileKeys(t)
	here, there := start(t, keys, nil), start(t, keys, nil)
	there.refuses(NewSecret(), ErrInvalid)

	key := here.create(`"plan":"pro"`)
	identity := there.admits(key)
	if *identity != *here.admits(key) || identity.ID != HashOf(key).ID() || identity.Account != "acme" || identity.Plan != "pro" {
		t.Errorf("got %+v", identity)
	}

	here.account("suspend")
	here.refuses(key, ErrSuspended)
	there.after(time.Second).refuses(key, ErrSuspended)

	here.account("resume")
	here.admits(key)
	there.after(time.Second).admits(key)

	// Requests outlive a reload.
	there.Close()
	here.delete(key)
	here.refuses(key, ErrInvalid)
	there.after(time.Second).refuses(key, ErrInvalid)
}

func TestABusyInstanceNoticesADeletionWithoutWaiting(t *testing.T) {
	keys := fileKeys(t)
	here, there := start(t, keys, nil), start(t, keys, nil)
	key := here.create()
	there.admits(key)
	here.delete(key)
	there.after(pollEvery)
	testbed.Eventually(t, 10*time.Second, "the key is refused", func() bool {
		_, err := there.verify(t.Context(), key, "", there.now)
		return errors.Is(err, ErrInvalid)
	})
}

func TestAKeyThatComesAndGoesBetweenPollsIsGone(t *testing.T) {
	keys := fileKeys(t)
	here, there := start(t, keys, nil), start(t, keys, nil)
	there.admits(here.create())
	key := here.create()
	there.admits(key)
	here.delete(key)
	there.after(time.Second).refuses(key, ErrInvalid)
}

func TestACachedKeyExpiresOnTime(t *testing.T) {
	i := start(t, fileKeys(t), nil)
	key := i.create(`"expires_in":"30s"`)
	entry, err := i.stored.store.Find(t.Context(), HashOf(key).ID())
	must(t, err)
	i.now = entry.Created.Add(30*time.Second - 1)
	i.admits(key)
	i.after(1).refuses(key, ErrExpired)
}

func TestTheWholeHashMustMatch(t *testing.T) {
	i := start(t, fileKeys(t), nil)
	key := NewSecret()
	must(t, i.stored.store.Add(t.Context(), Key{Hash: Hash(HashOf(key).ID() + strings.Repeat("0", 48)), Account: "acme"}))
	for _, wrong := range []string{key, HashOf(key).ID(), string(HashOf(key)), ""} {
		i.refuses(wrong, ErrInvalid)
	}
}

func TestADamagedFileAdmitsNobodyPastTheCache(t *testing.T) {
	keys := fileKeys(t)
	i := start(t, keys, nil)
	used, unused := i.create(), i.create()
	i.admits(used)
	sound, err := os.ReadFile(keys.File)
	must(t, err)

	testbed.WriteFile(t, keys.File, string(sound[:len(sound)/2]))
	i.refuses(unused, ErrUnverifiable)
	i.after(time.Minute - time.Second).admits(used)
	i.after(time.Second).refuses(used, ErrUnverifiable)
	if log := i.logged(1); !strings.Contains(log, keys.File+" is damaged") {
		t.Errorf("logged %s", log)
	}
	_, err = New(new(config.Gateway{Keys: keys}.WithDefaults()), nil, nil)
	if fault, ok := errors.AsType[*config.Error](err); !ok || fault.Setting != "keys" {
		t.Errorf("loading gave %v", err)
	}

	testbed.WriteFile(t, keys.File, string(sound))
	i.after(outageCalm).admits(unused)
	i.logged(2)
}

func TestNoCacheMeansEveryCallLooks(t *testing.T) {
	keys := fileKeys(t)
	keys.Cache = new(config.Duration(0))
	i := start(t, keys, nil)
	key := i.create()
	i.admits(key)
	must(t, os.Remove(keys.File))
	i.refuses(key, ErrInvalid)
}
