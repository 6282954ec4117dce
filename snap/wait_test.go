package snap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

// holdStore takes the turn and the lock as a capture does, and keeps them until the test ends or release is called.
func (f *fixture) holdStore() (release func()) {
	other := f.open()
	endTurn, err := other.takeTurn(background)
	f.must(err)
	held, err := other.lock.lockFile(background)
	f.must(err)
	release = sync.OnceFunc(func() { held.Unlock(); endTurn() })
	f.Cleanup(release)
	return release
}

func TestWaitsNameTheHolderAndEnd(t *testing.T) {
	t.Parallel()
	f := newFixture(t, true)
	id, _ := f.call(func() { f.write("a", "1") })
	holder := "held by another process"
	if runtime.GOOS == "linux" {
		holder = fmt.Sprint("process ", os.Getpid())
	}
	release := f.holdStore()
	notices := make(chan string, 100)
	w := f.store.waiter
	w.interval, w.noticeAfter, w.giveUpAfter = time.Millisecond, 0, time.Hour
	w.notify = func(reason string) { notices <- reason }

	ctx, cancel := context.WithCancel(background)
	go func() {
		if notice := <-notices; !strings.Contains(notice, holder) {
			t.Errorf("the notice is %q", notice)
		}
		cancel()
	}()
	_, err := f.store.BeginDetached(ctx, f.scope)
	if f.fails(err, holder); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}

	impatient := f.scope
	impatient.MaxWait = time.Millisecond
	_, err = f.store.Begin(background, impatient)
	f.fails(err, "gave up", holder)
	_, err = f.store.BeginDetached(background, impatient)
	f.fails(err, "gave up", holder)

	w.giveUpAfter = 50 * time.Millisecond
	failures := make(chan error)
	for range 3 {
		go func() { _, err := f.store.Begin(background, f.scope); failures <- err }()
		go func() { _, err := f.store.Changes(background, id); failures <- err }()
		go func() { _, err := f.store.Rollback(background, id, Rollback{}); failures <- err }()
	}
	for range 9 {
		f.fails(<-failures, "gave up", holder)
	}

	w.giveUpAfter = time.Hour
	release()
	f.rollback(id, Rollback{})
	f.call(func() {})
}

func TestWaitForAnotherCallsTurnIsOrdinary(t *testing.T) {
	t.Parallel()
	f := newFixture(t, true)
	running := f.begin()
	other := f.open()
	other.waiter.interval, other.waiter.noticeAfter, other.waiter.giveUpAfter = time.Millisecond, 0, 0
	other.waiter.notify = func(reason string) { t.Error(reason) }
	ctx, cancel := context.WithTimeout(background, 50*time.Millisecond)
	defer cancel()
	w, err := other.Begin(ctx, f.scope)
	if err == nil { // on a slow machine the turn may have run out
		w.Close()
	} else if !errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
	running.Close()
}
