package ledger

import (
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// fill gives every field below v a value that no other has.
func fill(v reflect.Value, n *int64) {
	*n++
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, n)
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), n)
	case reflect.String:
		v.SetString(fmt.Sprint(*n))
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(*n).Convert(v.Type()))
	}
}

func TestEveryFieldOfARecordIsStored(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var want Record
	fill(reflect.ValueOf(&want).Elem(), new(int64))
	want.Kind, want.Duration, want.ClientPID = KindCall, time.Second, os.Getpid()
	want.Facts = []byte(`{"root":"/a"}`)
	if got := f.find(f.quickly(want).String()).Record; !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// A reader may start inside a line, where such facts would pass for the start or the end of a record.
func TestFactsThatCouldPassForARecordAreLeftOut(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for facts, want := range map[string]string{
		"{\n\"a\": \"\\\"prev\\\":\"}":                  `{"a":"\"prev\":"}`,
		`{"a":{"v":1,"seq":9}}`:                         "",
		`{"a":1,"pr\u0065v" :"0"}`:                      "",
		`{"a":`:                                         "",
		`{"a":"` + strings.Repeat("x", maxFacts) + `"}`: "",
	} {
		if got := f.find(f.quickly(Record{Kind: KindCall, Facts: []byte(facts)}).String()).Facts; string(got) != want {
			t.Errorf("%.50s was stored as %.50q", facts, got)
		}
	}
}

func TestPromptsAndOutsideChangesAreNotCalls(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	l := f.open()
	prompt := f.add(l, Record{Kind: KindPrompt, Client: "claude", Conversation: "c", Summary: "tidy up"})
	call := f.call(l, created("a"))
	var changes []Change
	for i := range 200 {
		changes = append(changes, created(fmt.Sprint(strings.Repeat("x", 1000), i)))
	}
	outside := f.add(l, Record{Kind: KindOutside, Window: "between", Changes: changes})

	var ids []ID
	for c, err := range f.source().Entries(0) {
		f.must(err)
		ids = append(ids, c.ID)
	}
	if !slices.Equal(ids, []ID{prompt, call, outside}) || len(f.calls()) != 1 || f.find("last").ID != call {
		t.Errorf("the entries are %v, and last is %d", ids, f.find("last").ID)
	}
	if c := f.find(outside.String()); c.Outcome != Outside || c.Window != "between" || !slices.Equal(c.Changes, changes) {
		t.Errorf("got %s, with %d changes", c.Outcome, len(c.Changes))
	}
	if c := f.find(prompt.String()); c.Outcome != "" || c.Summary != "tidy up" {
		t.Errorf("got %+v", c)
	}
}

func TestARollbackNamesEveryCallThatItUndoes(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	ids := slices.Repeat([]ID{maxSeq - 1}, maxUndone)
	if c := f.find(f.quickly(Record{Kind: KindRollback, UndoesAll: ids}).String()); !slices.Equal(c.UndoesAll, ids) {
		t.Errorf("got %d ids", len(c.UndoesAll))
	}
	_, err := f.open().Append(&Record{Kind: KindRollback, UndoesAll: append(ids, 1)})
	f.fails(err, "more than 200000 calls")
}

func TestAClientsCallRunsForAsLongAsTheClient(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	client := exec.Command("cat")
	stdin, err := client.StdinPipe()
	f.must(err)
	f.must(client.Start())
	call := Record{Kind: KindCall, Decision: DecisionAllowed, ClientPID: client.Process.Pid}
	want := func(id ID, outcome Outcome) {
		t.Helper()
		if got := f.find(id.String()).Outcome; got != outcome {
			t.Errorf("call %d is %s, want %s", id, got, outcome)
		}
	}
	ended, left := f.quickly(call), f.quickly(call)
	f.quickly(Record{Kind: KindResult, Ref: ended, Outcome: OK})
	want(ended, OK)
	want(left, Running)
	stdin.Close()
	f.must(client.Wait())
	want(left, Interrupted)
	want(f.quickly(call), Interrupted)
}
