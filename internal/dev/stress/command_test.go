//go:build stress && linux

package stress

import (
	"encoding/base64"
	"strings"
	"testing"
)

// run runs a command under the fault. It fails only with the cause, or by the kill.
func (t *trial) run(input string, args ...string) ending {
	t.T.Helper()
	end := start(t.Project, t.judge, args...).finish(input)
	if end.status != 0 && !end.killed {
		t.wantCause(end.output)
	}
	return end
}

// again runs a command once the fault is gone.
func (t *trial) again(input string, args ...string) {
	t.T.Helper()
	if end := start(t.Project, nil, args...).finish(input); end.status != 0 {
		t.T.Fatalf("grit %q: %+v", args, end)
	}
}

// sh makes a call, and returns its id.
func (t *trial) sh(script string) string {
	t.Grit("call", "--name", "plain", "sh", `{"script":"`+script+`"}`, "--", "testserver")
	log := t.Log()
	return log[len(log)-1].ID
}

func TestFaultsInARollback(t *testing.T) {
	sweep(t, func(t *trial) bool {
		before := t.Picture(".")
		id := t.sh("cd files; rm -r a/b a/link c; echo new >a/a; mkdir c; echo new >c/new; chmod 500 b")
		t.Write("files/a/a", "a person's edit, which no snapshot has")
		after := t.Picture(".")

		end := t.run("", "rollback", "--force", id)
		switch {
		case end.status == 0, strings.Contains(end.output, "undoes this"):
			t.WantPicture(".", before)
		case !end.killed && !strings.Contains(end.output, "stopped part way"):
			t.WantPicture(".", after)
		}
		for _, e := range t.Log() {
			if strings.Contains(e.Reason, "cannot write the audit chain") && e.Outcome != "denied" {
				t.T.Fatalf("a rollback that never ran is logged as %+v", e)
			}
		}
		t.Grit("rollback", "--force", id)
		t.WantPicture(".", before)

		// However many rollbacks it took, taking them back returns the edit.
		log := t.Log()
		for i := len(log) - 1; log[i].ID != id; i-- {
			if log[i].Outcome != "denied" {
				t.Grit("rollback", log[i].ID)
			}
		}
		t.WantPicture(".", after)
		t.sh("chmod 700 files/b")
		wantSound(t.Project)
		return end.status != 0
	})
}

func TestFaultsInAPrune(t *testing.T) {
	sweep(t, func(t *trial) bool {
		t.sh("echo 1 >files/c")
		t.Write("files/a/a", "a person's edit, which only a rollback has")
		edited := t.Picture(".")
		t.Grit("rollback", "--and-later", "--force", "last")
		rollback, before := t.Log()[1].ID, t.Picture(".")
		t.sh("rm -r files/a")
		t.Write(t.Out+"/small.toml", "version = 1\nsnapshot.max_store = '1KiB'\n")
		prune := []string{"snapshots", "prune", "--policy", t.Out + "/small.toml"}

		end := t.run("", prune...)
		t.Grit("snapshots", "verify")
		t.Grit(prune...)
		if _, stderr, _ := t.Try("rollback", t.Log()[0].ID); !strings.Contains(stderr, "no longer in the store") {
			t.T.Fatalf("the oldest call was not pruned: %s", stderr)
		}
		t.Grit("rollback", "last")
		t.WantPicture(".", before)
		t.Grit("rollback", rollback)
		t.WantPicture(".", edited)
		wantSound(t.Project)
		return end.status != 0
	})
}

// holds reports whether a secret opens, and has this value.
func (t *trial) holds(masterKey, name, want string) bool {
	value, err := secret(t.Project, name, masterKey)
	return err == nil && value == want
}

func TestFaultsInAFirstSecret(t *testing.T) {
	sweep(t, func(t *trial) bool {
		end := t.run("one", "vault", "set", "a")
		if !t.holds("", "a", "one") && (end.status == 0 || !t.holds("", "a", "")) {
			t.T.Fatalf("the secret is neither stored nor absent: %+v", end)
		}
		t.again("two", "vault", "set", "a")
		if got := t.Secret("a"); got != "two" {
			t.T.Fatalf("the secret is %q", got)
		}
		return end.status != 0
	})
}

func TestFaultsInARekey(t *testing.T) {
	sweep(t, func(t *trial) bool {
		t.again("one", "vault", "set", "a")
		end := t.run("", "vault", "rekey")
		t.again("two", "vault", "set", "b")
		if t.again("", "vault", "rekey"); t.Secret("a") != "one" || t.Secret("b") != "two" {
			t.T.Fatalf("a secret was lost: %+v", end)
		}
		return end.status != 0
	})
}

// A person who is told that a rekey failed may throw the new key away.
func TestFaultsInARekeyToAMasterKey(t *testing.T) {
	key := func(letter string) string {
		return base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32)))
	}
	sweep(t, func(t *trial) bool {
		t.Env = []string{"GRIT_MASTER_KEY=" + key("a")}
		t.again("one", "vault", "set", "a")
		end := t.run(key("b"), "vault", "rekey")
		old, next := t.holds(key("a"), "a", "one"), t.holds(key("b"), "a", "one")
		ok := old
		if end.status == 0 {
			ok = next
		} else if end.killed || strings.Contains(end.output, "keep both keys") {
			ok = old || next
		}
		if !ok {
			t.T.Fatalf("the old key opens it: %t; the new one: %t; %+v", old, next, end)
		}
		return end.status != 0
	})
}
