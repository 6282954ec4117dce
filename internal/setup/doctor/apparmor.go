package doctor

import (
	"strings"

	"github.com/grit-mcp/grit/internal/proc/confine"
)

// sandboxFix says how to get the parts of the sandbox that a host lacks.
func sandboxFix(lacks string) string {
	if strings.Contains(lacks, confine.AppArmor) {
		return "install grit's .deb and run /usr/bin/grit, or add the AppArmor profile that grit-security(7) gives"
	}
	return "use a Linux host with Landlock and unprivileged user namespaces"
}
