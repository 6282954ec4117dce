package state

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func approved(t *testing.T, c Call) *Store {
	s := newStore(t)
	check(t, s.Hold("7", c, "why"))
	if id := must(s.Redeem(c)); id != "" {
		t.Fatal("a call passed before it was approved")
	}
	must(s.Approve(must(s.Find("7"))))
	return s
}

func TestApprovalIsForOneExactCall(t *testing.T) {
	call := func(arguments string) Call { return Call{"a", "s", "t", []byte(arguments)} }
	for _, c := range []struct {
		held, made Call
		same       bool
	}{
		{call(`{"a":1,"b":{"c":"x","d":2}}`), call(` { "b": {"d":2, "c":"\u0078"}, "a": 1 }`), true},
		{call(``), call(`{}`), true},
		{call(`{"a":"\ud800"}`), call(`{"a":"\ud800"}`), true},
		{call(`{"a":"\ud800"}`), call(`{"a":"\ud801"}`), false},
		{call(`{"a":9007199254740992}`), call(`{"a":9007199254740993}`), false},
		{call(`{"a":[1,2]}`), call(`{"a":[2,1]}`), false},
		{call(`{}`), Call{"b", "s", "t", nil}, false},
		{call(`{}`), Call{"a", "r", "t", nil}, false},
		{call(`{}`), Call{"a", "s", "u", nil}, false},
		{call(`{}`), Call{"a", "st", "", nil}, false},
	} {
		if id := must(approved(t, c.held).Redeem(c.made)); (id == "7") != c.same {
			t.Errorf("approved %s, made %s: got %q", c.held, c.made, id)
		}
	}
}

func TestApprovalPassesOnce(t *testing.T) {
	s := approved(t, write)
	h := must(s.Find("7"))
	must(s.Approve(h))
	if id := must(s.Peek().Redeem(write)); id != "7" {
		t.Errorf("the peek got %q", id)
	}
	if passed := race(16, func() bool { return must(Open(s.dir, nil).Redeem(write)) != "" }); passed != 1 {
		t.Errorf("%d calls passed", passed)
	}
	if _, err := s.Approve(h); err == nil || s.Reject(h) == nil {
		t.Error("a spent call could be answered")
	}
}

func TestApprovalLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := approved(t, write)
		time.Sleep(15*time.Minute - 1)
		if must(s.Peek().Redeem(write)) == "" {
			t.Error("the approval lapsed early")
		}
		time.Sleep(time.Nanosecond)
		check(t, s.Hold("9", write, "why"))
		if must(s.Redeem(write)) != "" {
			t.Error("the approval outlived its 15 minutes")
		}
		time.Sleep(24 * time.Hour)
		if held := must(s.Held()); len(held) != 0 {
			t.Errorf("still held after a day: %v", held)
		}
	})
}

func TestRejectWithdrawsAnApproval(t *testing.T) {
	s := approved(t, write)
	check(t, s.Reject(must(s.Find("7"))))
	if _, err := s.Find("7"); err == nil || must(s.Redeem(write)) != "" {
		t.Error("a rejected call is still there")
	}
}

func TestRetriesAreOneEntry(t *testing.T) {
	s := newStore(t)
	for id := range maxIDs + 3 {
		check(t, s.Hold(strconv.Itoa(id), write, "why"))
	}
	if held := must(s.Held()); len(held) != 1 || len(held[0].IDs) != maxIDs || must(s.Find("0")).IDs[maxIDs-1] != "102" {
		t.Errorf("held: %v", held)
	}
}

func TestOversizedCallIsNotHeld(t *testing.T) {
	err := newStore(t).Hold("1", Call{Arguments: make([]byte, heldShelf.maxEach+1)}, "")
	if err == nil || !strings.Contains(err.Error(), "8 MiB") {
		t.Errorf("got %v", err)
	}
}
