package pin

// Definition returns a tool's accepted definition as some wrapper last saw it listed, or nil.
func (s *Store) Definition(server, tool string) []byte {
	doc, _ := s.definitions(server).Read() // a file that cannot be read has no definition
	if d, ok := doc.Servers[server][tool]; ok {
		return []byte(d.Text)
	}
	return nil
}
