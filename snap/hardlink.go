package snap

import "fmt"

// A hardLink says how a step keeps its file joined to the file's other names.
type hardLink struct {
	inPlace bool   // the file is still the one that has those names, so it is written and not replaced
	leader  *step  // an earlier step that puts back the same file
	source  string // or else a name that has not changed
}

// A linkedFile is one stored state of a file that had several names.
type linkedFile struct {
	inode uint64
	key   key
}

// planHardLinks finds a way for each file that had other names to have them again, and warns where there is none.
func (p *plan) planHardLinks(steps []*step) error {
	groups := map[linkedFile][]*step{}
	for _, st := range steps {
		if a := st.after.attributes.unpack(); a.links > 1 && st.writes() {
			f := linkedFile{a.inode, st.after.key}
			groups[f] = append(groups[f], st)
		}
	}
	written := map[uint64]bool{}
	for f, group := range groups {
		if !written[f.inode] && joinInPlace(f, group) {
			written[f.inode] = true
			delete(groups, f)
		}
	}
	survivors, err := p.survivors(groups)
	if err != nil {
		return err
	}
	for f, group := range groups {
		p.join(group, survivors[f])
	}
	for _, st := range steps {
		if st.writes() && st.link == nil && st.before.attributes.unpack().links > 1 {
			p.warnings.add(st.path, "the file that it replaces has another name (a hard link), which is not changed with it")
		}
	}
	return nil
}

// joinInPlace reports whether one of the group is still the stored file. The
// inode shows that, so nothing is written through a link that the call made.
func joinInPlace(f linkedFile, group []*step) bool {
	var leader *step
	for _, st := range group {
		if st.before.kind == file && st.before.attributes.unpack().inode == f.inode {
			st.link = &hardLink{inPlace: true, leader: leader}
			if leader == nil {
				leader = st
			}
		}
	}
	for _, st := range group {
		if leader != nil && st.link == nil {
			st.link = &hardLink{source: leader.path}
		}
	}
	return leader != nil
}

// join links the group to a name that still has the stored file, or else to each other.
func (p *plan) join(group []*step, survivor string) {
	first := group[0]
	if survivor != "" {
		for _, st := range group {
			st.link = &hardLink{source: survivor}
		}
		return
	}
	first.link = &hardLink{}
	for _, st := range group[1:] {
		st.link = &hardLink{leader: first}
	}
	if lost := int(first.after.attributes.unpack().links) - len(group); lost > 0 {
		p.warnings.add(first.path, fmt.Sprintf("it comes back as a copy, apart from %d of its other names (hard links)", lost))
	}
}

// survivors looks through the target's capture for names of these files that are still as they were.
func (p *plan) survivors(groups map[linkedFile][]*step) (map[linkedFile]string, error) {
	found := map[linkedFile]string{}
	var visit func(path string, e entry) error
	visit = func(path string, e entry) error {
		if e.listed() {
			children, err := p.store.objects.flatten(listing{parts: []key{e.key}}, -1)
			for i := 0; i < len(children) && err == nil && len(found) < len(groups); i++ {
				err = visit(join(path, children[i].name), children[i].entry)
			}
			return err
		}
		f := linkedFile{e.attributes.unpack().inode, e.key}
		if groups[f] == nil || p.steps[path] != nil {
			return nil
		}
		now, err := p.inspect(path, e, e)
		if err == nil && now.stamp.inode == f.inode && now.before.same(groups[f][0].after) {
			found[f] = path
		}
		return err
	}
	for _, r := range p.target.before {
		if len(found) == len(groups) {
			break
		}
		if err := visit(r.path, r.entry); err != nil {
			return nil, err
		}
	}
	return found, nil
}
