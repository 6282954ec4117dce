// Package scan screens text on its way to a model, the ledger or a terminal: for
// the secrets that grit knows, other secrets, personal data and injected orders.
//
// One pass over a text finds the keywords of every rule, and a rule looks only
// at the text around its keyword. What is masked gives way to a marker,
//
//	[grit:redacted RULE TAG]
//
// where TAG tells this project's markers from text that talks about markers.
package scan

import (
	"slices"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// A Level says what becomes of a finding. The zero Level is Off, and an
// unknown one masks, as Redact does.
type Level string

// The levels, as a policy spells them.
const (
	Off    Level = "off"
	Record Level = "record"
	Warn   Level = "warn"
	Redact Level = "redact"
	Block  Level = "block"
)

func (l Level) on() bool    { return l != Off && l != "" }
func (l Level) masks() bool { return l.on() && l != Record && l != Warn }

// A Kind is a family of rules.
type Kind string

// The kinds.
const (
	Secret    Kind = "secret"
	PII       Kind = "pii"
	Injection Kind = "injection"
)

// vaultRuleName names the finding of a value that was handed out. Its kind is
// Secret, its level is always Redact, and it cannot be ignored.
const vaultRuleName = "vault"

// knownRuleName names the finding of a value that Know was given.
const knownRuleName = "known-secret"

// Levels holds a level for each kind, and the names of rules to ignore.
type Levels struct {
	Secrets, PII, Injection Level
	Ignore                  []string

	// RecordGeneric lowers to Record each secret that only its name, its place or
	// a common format gives away. Known values, private keys and the tokens of
	// named providers keep the level of Secrets. It is for tools that read and
	// edit code all day, where a wrong marker costs most.
	RecordGeneric bool

	// KeepURIs spells a marker as a URI allows, in a string of structured content
	// that is a URI. It is for a result whose schema has that format.
	KeepURIs bool
}

// Defaults returns the levels of a policy that sets none.
func Defaults() Levels { return Levels{Secrets: Redact, PII: Record, Injection: Warn} }

func (l Levels) of(k Kind) Level {
	switch k {
	case Secret:
		return l.Secrets
	case PII:
		return l.PII
	}
	return l.Injection
}

// at returns the level of what r finds.
func (l Levels) at(r *rule) Level {
	switch {
	case r == vaultRule:
		return Redact
	case l.onlyRecords(r):
		return Record
	}
	return l.of(r.kind)
}

func (l Levels) onlyRecords(r *rule) bool { return l.RecordGeneric && r.rank > rankProvider }

// Exposes reports whether a secret that the named rule finds is left in what is forwarded, as [Result.Exposed] counts that.
func (l Levels) Exposes(name string) bool {
	if l.Secrets != Record && l.Secrets != Warn || slices.Contains(l.Ignore, name) {
		return false
	}
	return name == knownRuleName || slices.ContainsFunc(catalogue().rules, func(r *rule) bool {
		return r.name == name && r.kind == Secret && !l.onlyRecords(r)
	})
}

// A Finding says that a rule matched at least once.
type Finding struct {
	Kind  Kind
	Rule  string
	Level Level
}

// A Result is what screening made of one input. Forward is the input itself
// when nothing in it changed, and Ledger points into the input.
type Result struct {
	Forward  []byte    // masked where the level is Redact or Block
	Ledger   [][]byte  // in pieces, with every secret and personal datum masked as well
	Findings []Finding // one for each rule that matched, in order of appearance
	Exposed  bool      // Forward holds a secret, found at Record or Warn; what RecordGeneric lowered does not count
}

// At returns the findings whose level is l.
func (r Result) At(l Level) []Finding {
	var found []Finding
	for _, f := range r.Findings {
		if f.Level == l {
			found = append(found, f)
		}
	}
	return found
}

// A Scanner screens the traffic of one project. It is safe for concurrent use.
type Scanner struct {
	tag          func() string
	vault, known valueSet
}

// New returns a Scanner whose markers carry the result of tag, a few letters
// and digits. tag is called only when a marker is made or met, from any goroutine.
func New(tag func() string) *Scanner { return &Scanner{tag: tag} }

// Message screens a valid JSON value that the protocol shapes: a result, an
// error object, or the params of a request or notification. The protocol's own
// state, and binary content, are not scanned.
func (s *Scanner) Message(doc []byte, levels Levels) Result {
	return s.walk(doc, levels, inMessage)
}

// Data screens every string of a valid JSON value, such as a call's arguments.
func (s *Scanner) Data(doc []byte, levels Levels) Result {
	return s.walk(doc, levels, inData)
}

// Text screens plain text.
func (s *Scanner) Text(text []byte, levels Levels) Result {
	p := s.begin(levels)
	p.apply(p.find(text), 0)
	return p.finish(text)
}

// A span is the part of a text that one rule matched.
type span struct {
	start, end int
	rule       *rule
}

// A pass gathers the findings and edits for one input.
type pass struct {
	*Scanner
	levels          Levels
	dictionaries    [2]*dictionary // of the vault and of known values; fixed for the pass, and nil where there is none
	result          Result
	forward, ledger edits
	markers         map[*rule][]byte
	inURI           bool // the spans being applied lie in a string that must stay a URI
}

func (s *Scanner) begin(levels Levels) pass {
	p := pass{Scanner: s, levels: levels}
	p.dictionaries[0] = s.vault.current.Load()
	if levels.Secrets.on() && !slices.Contains(levels.Ignore, knownRuleName) {
		p.dictionaries[1] = s.known.current.Load()
	}
	return p
}

// apply records spans, which are in order, and masks them base bytes further on.
func (p *pass) apply(spans []span, base int) {
	for _, s := range spans {
		level := p.levels.at(s.rule)
		p.note(s.rule, level)
		switch {
		case level.masks() && p.inURI:
			p.forward.mask(base+s.start, base+s.end, escapedForURI(p.markerFor(s.rule)))
		case level.masks():
			p.forward.mask(base+s.start, base+s.end, p.markerFor(s.rule))
		case s.rule.kind == Secret && !p.levels.onlyRecords(s.rule):
			p.result.Exposed = true
		}
		if level.masks() || s.rule.kind != Injection {
			p.ledger.mask(base+s.start, base+s.end, p.markerFor(s.rule))
		}
	}
}

func (p *pass) note(r *rule, level Level) {
	if f := (Finding{r.kind, r.name, level}); !slices.Contains(p.result.Findings, f) {
		p.result.Findings = append(p.result.Findings, f)
	}
}

func (p *pass) markerFor(r *rule) []byte {
	if p.markers == nil {
		p.markers = map[*rule][]byte{}
	}
	if p.markers[r] == nil {
		p.markers[r] = p.marker(r.name)
	}
	return p.markers[r]
}

func (p *pass) finish(input []byte) Result {
	p.result.Forward = rawjson.Splice(input, p.forward.all())
	p.result.Ledger = rawjson.Pieces(input, p.ledger.all())
	return p.result
}
