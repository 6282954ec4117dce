package project

import "path/filepath"

// InsideGuardedCall reports whether this process is below a wrapper's server, or
// in a client's shell call. If that cannot be told, it is taken to be.
func (p *Project) InsideGuardedCall() bool {
	around, marksErr := p.marks().Around()
	conversation, err := p.Conversations().Inside(p.Root)
	return marksErr != nil || err != nil || len(around) > 0 || conversation != ""
}

// DeniedPaths returns a function that says whether the policy lets no tool read
// a path, from the project or else absolute. The file need not exist any more.
// With a broken policy, only the built-in protection denies.
func (p *Project) DeniedPaths() func(path string) bool {
	rules, _ := p.Policy()
	d := new(deniedFiles)
	d.use(p, rules)
	return func(path string) bool {
		if !filepath.IsAbs(path) {
			path = filepath.Join(p.Root, path)
		}
		return d.denies(path)
	}
}
