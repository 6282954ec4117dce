package cli

import (
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/setup/doctor"
)

// warnOfImageLeaks says at once what doctor would, since the first snapshot may come before anyone runs that.
func warnOfImageLeaks(p *project.Project) {
	for _, leak := range doctor.ImageLeaks(p) {
		sayf("Warning: %s; %s.", leak.Message, leak.Fix)
	}
}
