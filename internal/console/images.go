package console

import (
	"atrium.dev/atrium/internal/gateway"
	"atrium.dev/atrium/internal/verify"
)

func (c *Console) imagesPage(r *gateway.Request) (view, error) {
	policies, err := c.Verification.InForce(r)
	if err != nil {
		return view{}, err
	}
	decisions, err := c.Verification.Recent(r)
	return view{Template: "images", Title: "Images", Tenant: r.PathValue("tenant"), Section: "Images", Data: struct {
		Policies  []verify.Summary
		Decisions gateway.List[verify.Entry]
		Verdict   string
	}{policies, decisions, r.FormValue("verdict")}}, err
}
