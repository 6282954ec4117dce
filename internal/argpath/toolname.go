package argpath

import (
	"slices"
	"strings"
)

// NamesRemoval reports whether a tool's name says that it may remove or replace what it is given.
func NamesRemoval(tool string) bool {
	return hasWord(tool, "delete del remove rm rmdir unlink erase destroy drop purge wipe trash clean cleanup clear prune reset "+
		"move mv rename replace overwrite write copy sync restore extract chmod chown")
}

// NamesSurvey reports whether a tool's name says that it looks through a folder,
// or works in it, and nothing else that it says is a removal.
func NamesSurvey(tool string) bool {
	return !NamesRemoval(tool) && hasWord(tool, "list ls tree search find grep glob query get read show view info stat stats status diff log "+
		"count describe summary overview explore inspect analyse analyze scan index audit review check validate lint test tests build")
}

func hasWord(name, list string) bool {
	known := strings.Fields(list)
	return slices.ContainsFunc(strings.Split(words(name), "_"), func(word string) bool { return slices.Contains(known, word) })
}
