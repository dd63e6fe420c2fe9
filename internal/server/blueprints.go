package server

import (
	"context"

	"atrium.dev/atrium/internal/blueprint"
)

func (s *Server) addBlueprints(context.Context) error {
	return (&blueprint.Controller{Cluster: s.own, Config: s.manager.GetConfig(), SystemNamespace: Namespace}).AddTo(s.manager)
}
