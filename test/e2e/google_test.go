package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
)

type object = map[string]any

// google behaves as the APIs are documented to: long operations, quotas, conflicts and etags.
type google struct {
	sync.Mutex
	token, endpoint, authority string
	// deny refuses the requests whose "METHOD path" has this in it.
	deny string

	requests, writes, looks, accountLag int
	enabled, account, raced             bool
	cluster                             object
	policies                            map[string]object
}

func (g *google) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.Lock()
	defer g.Unlock()
	var body object
	_ = json.NewDecoder(r.Body).Decode(&body)
	call := r.Method + " " + r.URL.Path
	g.requests++
	var status int
	answer := object{}
	switch {
	case r.Header.Get("Authorization") != "Bearer "+g.token:
		status = 401
	case g.requests%5 == 0:
		status = 429
	case g.deny != "" && strings.Contains(call, g.deny):
		status, answer = 403, object{"message": "Permission denied."}
	case !g.enabled && (strings.Contains(call, "/clusters") || strings.Contains(call, "/serviceAccounts")):
		status, answer = 403, object{"details": []object{{"reason": "SERVICE_DISABLED"}}}
	default:
		status, answer = g.answer(call, body, r)
	}
	if w.WriteHeader(status); status != 200 {
		answer["code"], answer = status, object{"error": answer}
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (g *google) answer(call string, body object, r *http.Request) (int, object) {
	is := func(method, part string) bool { return strings.HasPrefix(call, method) && strings.Contains(call, part) }
	if r.Method != http.MethodGet && !is("POST", ":getIamPolicy") {
		g.writes++
	}
	switch {
	case is("GET", "services:batchGet"):
		var services []object
		for _, name := range r.URL.Query()["names"] {
			services = append(services, object{"name": name, "state": map[bool]string{true: "ENABLED", false: "DISABLED"}[g.enabled]})
		}
		return 200, object{"services": services}
	case is("POST", "services:batchEnable"):
		return 200, object{"name": "operations/enable"}
	case is("GET", "/v1/operations/enable"):
		g.enabled = true
		return 200, object{"name": "operations/enable", "done": true}
	case is("POST", "/clusters") && g.cluster == nil:
		g.cluster, g.looks = body["cluster"].(object), 0
		g.cluster["status"], g.cluster["endpoint"], g.cluster["masterAuth"] = "PROVISIONING", g.endpoint, object{"clusterCaCertificate": g.authority}
		return 200, object{"name": "create", "status": "RUNNING"}
	case is("POST", "/clusters"), is("POST", "/serviceAccounts") && g.account && !is("POST", "IamPolicy"):
		return 409, object{}
	case is("DELETE", "/clusters/"):
		g.cluster = nil
		return 200, object{"name": "delete", "status": "RUNNING"}
	case is("GET", "/operations/"):
		return 200, object{"status": "DONE"}
	case is("GET", "/clusters/") && g.cluster != nil:
		if g.looks++; g.looks > 3 {
			g.cluster["status"] = "RUNNING"
		}
		return 200, g.cluster
	case is("POST", "/serviceAccounts") && !is("POST", "IamPolicy"):
		g.account, g.accountLag = true, 2
		return 200, object{}
	case is("GET", "/clusters/"), is("", "/serviceAccounts/") && !g.account:
	case is("", "/serviceAccounts/") && g.accountLag > 0:
		g.accountLag--
	case is("POST", "IamPolicy"):
		return g.policy(call, body, r)
	case is("", "/serviceAccounts/"):
		g.account = r.Method != http.MethodDelete
		return 200, object{}
	}
	return 404, object{}
}

func (g *google) policy(call string, body object, r *http.Request) (int, object) {
	resource, verb, _ := strings.Cut(call[strings.LastIndex(call, "/")+1:], ":")
	if g.policies[resource] == nil {
		g.policies[resource] = object{"etag": "1", "bindings": []any{object{"role": "roles/viewer", "members": []string{"group:others"}, "condition": object{"expression": "true"}}}}
	}
	present := g.policies[resource]
	if verb == "getIamPolicy" {
		if options, _ := body["options"].(object); r.FormValue("options.requestedPolicyVersion") != "3" && options["requestedPolicyVersion"] != 3.0 {
			return 400, object{"message": "the policy has conditions"}
		}
		return 200, present
	}
	if g.raced = !g.raced; g.raced { // Someone else was quicker.
		present["bindings"], present["etag"] = append(present["bindings"].([]any), object{"role": "roles/browser", "members": []string{"group:quick"}}), fmt.Sprint(g.requests)
	}
	wanted := body["policy"].(object)
	if etag, given := wanted["etag"]; given && etag != present["etag"] {
		return 409, object{"status": "ABORTED"}
	}
	g.policies[resource] = wanted
	return 200, wanted
}
