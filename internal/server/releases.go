package server

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"atrium.dev/atrium/internal/kube"
	"atrium.dev/atrium/internal/release"
	"atrium.dev/atrium/internal/release/router"
	"atrium.dev/atrium/internal/release/tally"
)

func (s *Server) addReleases(ctx context.Context) error {
	ledger := &tally.Ledger{DB: s.db, Log: s.log}
	s.releases = &router.Router{Sites: s.sites, Tenants: s.tenants, Rights: s.gateway.Rights, Ledger: ledger, Next: s.handler}
	s.handler, s.purges = s.releases, append(s.purges, func(ctx context.Context, key string) error { return ledger.Forget(ctx, tally.Key{Tenant: key}) })
	watching, err := client.NewWithWatch(kube.Impersonating(s.manager.GetConfig()), client.Options{Scheme: kube.Scheme, Mapper: s.manager.GetRESTMapper()})
	if err != nil {
		return err
	}
	controllers := &release.Controllers{Tenants: s.tenants, Cluster: s.own, AsTenant: watching, Router: s.releases, Egress: s.guard}
	return errors.Join(s.releases.Watch(ctx, s.manager, s.clientset), s.manager.Add(everyReplica(ledger.Run)), controllers.AddTo(ctx, s.manager))
}
