package workspace

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"

	"atrium.dev/atrium/internal/database"
)

// place is a pod's name, a claim, or a folder in a claim.
type place struct{ kind, name, subPath string }

const (
	podPlace   = "pod"
	claimPlace = "claim"
)

func (p place) object() string { return p.kind + "/" + p.name }

// holder is who has a place, and what for. Its owner is empty for a place that is everyone's.
type holder struct{ tenant, owner, workspace, purpose string }

// Ledger remembers who was given which place, since names alone can collide.
type Ledger struct {
	DB *database.DB
	// taking is enough, because only the leader gives out places.
	taking sync.Mutex
}

// held returns the place that a holder was given before.
func (l *Ledger) held(ctx context.Context, who holder, kind string) (found place, known bool, err error) {
	err = l.DB.QueryRow(ctx, "SELECT object, sub_path FROM workspace_places WHERE tenant = $1 AND owner = $2 AND workspace = $3 AND purpose = $4",
		who.tenant, who.owner, who.workspace, who.purpose).Scan(&found.name, &found.subPath)
	if errors.Is(err, sql.ErrNoRows) {
		return place{}, false, nil
	} else if err != nil {
		return place{}, false, err
	}
	found.kind, found.name = kind, found.name[len(kind+"/"):]
	return found, true, nil
}

type entry struct{ owner, workspace, subPath string }

// overlapping returns the entries for a place, for what holds it, and for what it holds.
func (l *Ledger) overlapping(ctx context.Context, tenant string, wanted place) ([]entry, error) {
	return database.Collect(ctx, l.DB, func(row database.Scanner) (e entry, err error) {
		return e, row.Scan(&e.owner, &e.workspace, &e.subPath)
	},
		`SELECT owner, workspace, sub_path FROM workspace_places WHERE tenant = $1 AND object = $2 AND (sub_path = '' OR $3 = '/'
			OR substr($3, 1, length(sub_path) + 1) = sub_path || '/' OR substr(sub_path || '/', 1, length($3)) = $3)`,
		tenant, wanted.object(), wanted.subPath+"/")
}

// take gives a holder a place unless it is another's. An exclusive place is kept
// from its owner's other workspaces too. Folders never nest, even for one owner,
// who could replace the inner one by a link to somebody else's.
func (l *Ledger) take(ctx context.Context, who holder, wanted place, exclusive bool) (bool, error) {
	l.taking.Lock()
	defer l.taking.Unlock()
	entries, err := l.overlapping(ctx, who.tenant, wanted)
	if err != nil || slices.ContainsFunc(entries, func(e entry) bool {
		return e.owner != who.owner || who.owner != "" && e.subPath != wanted.subPath || exclusive && e.workspace != who.workspace
	}) {
		return false, err
	}
	_, err = l.DB.Exec(ctx, database.InsertInto("workspace_places", "tenant, owner, workspace, purpose, object, sub_path")+" ON CONFLICT DO NOTHING",
		who.tenant, who.owner, who.workspace, who.purpose, wanted.object(), wanted.subPath)
	return err == nil, err
}

// allows reports whether a person may mount exactly that place.
func (l *Ledger) allows(ctx context.Context, tenant, person string, wanted place) (bool, error) {
	entries, err := l.overlapping(ctx, tenant, wanted)
	return slices.ContainsFunc(entries, func(e entry) bool { return e.subPath == wanted.subPath && (e.owner == person || e.owner == "") }), err
}

// retire keeps a holder's place its owner's, but no longer finds it for the holder.
func (l *Ledger) retire(ctx context.Context, who holder) error {
	_, err := l.DB.Exec(ctx, "UPDATE workspace_places SET purpose = $5 WHERE tenant = $1 AND owner = $2 AND workspace = $3 AND purpose = $4",
		who.tenant, who.owner, who.workspace, who.purpose, "retired "+database.NewID())
	return err
}

// release forgets a place that no longer holds anything.
func (l *Ledger) release(ctx context.Context, tenant, owner string, gone place) error {
	_, err := l.DB.Exec(ctx, "DELETE FROM workspace_places WHERE tenant = $1 AND owner = $2 AND object = $3 AND sub_path = $4", tenant, owner, gone.object(), gone.subPath)
	return err
}

// PurgeTenant forgets all of a tenant's places.
func (l *Ledger) PurgeTenant(ctx context.Context, key string) error {
	_, err := l.DB.Exec(ctx, "DELETE FROM workspace_places WHERE tenant = $1", key)
	return err
}
