package state

import (
	"maps"
	"path/filepath"
	"strconv"
	"time"

	"github.com/grit-mcp/grit/internal/base/jsonfile"
)

// Monitoring says since when a project is only monitored, and until when.
type Monitoring struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until,omitzero"` // It is zero until a person ends it.
}

// lasts is false before Since too, so that setting the clock back does not prolong it.
func (m Monitoring) lasts(at time.Time) bool {
	return m.Until.IsZero() || at.Before(m.Until) && !at.Before(m.Since)
}

type monitorDoc struct {
	Projects map[string]Monitoring `json:"projects"`
}

// A Monitor is the switch that makes a project's gates only record what they
// would deny. It is in the key folder, where no checkout can turn it on.
type Monitor struct {
	root  string
	file  jsonfile.File[monitorDoc]
	cache jsonfile.Cache[monitorDoc]
}

// OpenMonitor returns the switch of the project at root. It touches no file.
func OpenMonitor(root, keys string) *Monitor {
	// JSON would replace the bytes of a path that are not UTF-8, and it would then never be found.
	quoted := strconv.Quote(root)
	return &Monitor{root: quoted[1 : len(quoted)-1], file: jsonfile.File[monitorDoc]{Path: filepath.Join(keys, "monitor.json"), Loss: "ends `grit monitor` in every project"}}
}

// State returns nil if the switch is off.
func (m *Monitor) State() (*Monitoring, error) {
	doc, err := m.cache.Read(m.file)
	state, found := doc.Projects[m.root]
	if !found || !state.lasts(now()) {
		return nil, err
	}
	return &state, nil
}

// Start turns the switch on for a length of time, of which zero is until Stop.
func (m *Monitor) Start(length time.Duration) (Monitoring, error) {
	state := Monitoring{Since: now().Truncate(time.Millisecond)}
	if length > 0 {
		state.Until = state.Since.Add(length)
	}
	return state, m.file.Update(func(doc *monitorDoc) bool {
		if doc.Projects == nil {
			doc.Projects = map[string]Monitoring{}
		}
		maps.DeleteFunc(doc.Projects, func(_ string, other Monitoring) bool { return !other.lasts(now()) })
		doc.Projects[m.root] = state
		return true
	})
}

// Stop turns the switch off.
func (m *Monitor) Stop() error {
	return m.file.Update(func(doc *monitorDoc) bool {
		_, found := doc.Projects[m.root]
		delete(doc.Projects, m.root)
		return found
	})
}
