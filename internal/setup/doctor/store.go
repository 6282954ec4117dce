package doctor

import (
	"context"
	"fmt"
)

// storeSize says what keeps the store above its cap, if it is.
func (e *exam) storeSize(ctx context.Context) {
	defer e.project.Close()
	excess, err := e.project.StoreExcess(ctx, e.policy)
	if !e.failed(err) && excess != nil {
		e.add(Warning, excess.String(), fmt.Sprintf("%s; `grit snapshots prune` applies that at once", excess.Remedy()))
	}
}
