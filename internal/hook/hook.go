// Package hook runs the commands that a policy puts before and after a call,
// and keeps track of which of them a person has trusted.
//
// A hook reads one JSON object and a newline on its standard input: agent,
// server, tool, arguments and, for an after-hook, result. It prints one object,
// with an action and no members but these:
//
//	before  continue, hold   reason, arguments
//	before  simulate         reason, arguments, result
//	after   continue         reason, result
//	either  block            reason (arguments and result are ignored)
//
// arguments and result are objects; null is the same as leaving them out.
package hook

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grit-mcp/grit/policy"
)

// A Hook is one [[hooks]] entry of the policy.
type Hook struct {
	When    string // "before" or "after"
	Tools   []string
	Command []string
	Timeout time.Duration
	Rule    string
	Upper   bool // It is from a layer above the project, and needs no review.
}

// From returns the hook that a policy declares.
func From(entry policy.Hook) Hook {
	h := Hook{"before", entry.Tools, entry.Command, entry.Timeout, entry.Rule, entry.Trusted}
	if entry.After {
		h.When = "after"
	}
	return h
}

// String returns the command, with any word that could be misread in quotes.
func (h Hook) String() string {
	words := make([]string, len(h.Command))
	for i, w := range h.Command {
		words[i] = strconv.Quote(w)
		if w != "" && words[i] == `"`+w+`"` && !strings.ContainsAny(w, " '") {
			words[i] = w
		}
	}
	return strings.Join(words, " ")
}

// Input is what a hook reads. Empty Arguments are sent as {}.
type Input struct {
	Agent     string         `json:"agent"`
	Server    string         `json:"server"`
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
	Result    jsontext.Value `json:"result,omitzero"`
}

// An Action is a hook's verdict.
type Action string

// The actions. An after-hook has only the first two.
const (
	Continue Action = "continue"
	Block    Action = "block"
	Hold     Action = "hold"
	Simulate Action = "simulate"
)

// Output is what a hook printed. Arguments and Result are each nil, or an object on one line.
type Output struct {
	Action    Action         `json:"action"`
	Reason    string         `json:"reason"`
	Arguments jsontext.Value `json:"arguments"`
	Result    jsontext.Value `json:"result"`
}

func (in Input) encode() ([]byte, error) {
	if len(in.Arguments) == 0 {
		in.Arguments = []byte("{}")
	}
	data, err := json.Marshal(in, jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
	return append(data, '\n'), err
}

// parse refuses a rewrite that would have no effect, since its author relies on it.
func parse(data []byte, after bool) (Output, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if len(bytes.TrimSpace(data)) == 0 {
		return Output{}, errors.New("it printed nothing")
	}
	var out Output
	if err := json.Unmarshal(data, &out, json.RejectUnknownMembers(true), jsontext.AllowInvalidUTF8(true)); err != nil {
		return Output{}, err
	}
	switch out.Action {
	case Block:
		return Output{Action: Block, Reason: out.Reason}, nil
	case Continue, Hold, Simulate:
	default:
		return Output{}, fmt.Errorf("the action is %.40q, not continue, block, hold or simulate", out.Action)
	}
	if err := errors.Join(object("arguments", &out.Arguments), object("result", &out.Result)); err != nil {
		return Output{}, err
	}
	switch {
	case after && out.Action != Continue:
		return Output{}, fmt.Errorf("an after-hook cannot %s a call that has already run", out.Action)
	case after && out.Arguments != nil:
		return Output{}, errors.New("an after-hook cannot change the arguments")
	case !after && out.Result != nil && out.Action != Simulate:
		return Output{}, errors.New("a before-hook can give a result only with the action simulate")
	}
	return out, nil
}

// object leaves *v nil or compact: a line break in it would split the message that it goes into.
func object(name string, v *jsontext.Value) error {
	switch {
	case len(*v) == 0 || v.Kind() == 'n':
		*v = nil
		return nil
	case v.Kind() == '{':
		return v.Compact()
	}
	return fmt.Errorf("%s is not an object", name)
}
