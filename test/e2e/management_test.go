package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"atrium.dev/atrium/test/peer"
	"atrium.dev/atrium/test/platform"
)

func TestManagementCluster(t *testing.T) {
	onlyOnUp(t)
	t.Parallel()
	// A real API server stands in for the new cluster, and its token for Google's.
	gke := platform.Up(t)
	gke.Create(t, "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: google}, roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: default, namespace: default}]}")
	request := &authenticationv1.TokenRequest{}
	must(t, gke.Kubernetes.SubResource("token").Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "default"}}, request))
	cloud := &google{token: request.Status.Token, endpoint: strings.TrimPrefix(gke.Config.Host, "https://"), authority: base64.StdEncoding.EncodeToString(gke.Config.CAData), policies: map[string]object{}}
	server := httptest.NewServer(cloud)
	defer server.Close()

	dir := t.TempDir()
	definition, err := os.ReadFile(peer.Shared(t, "crds/config-connector/configconnectors.yaml"))
	must(t, err)
	platform.Write(t, dir, map[string]string{"operator-system/configconnector-operator.yaml": string(definition)})
	bundle, kubeconfig := filepath.Join(dir, "release-bundle.tar.gz"), filepath.Join(dir, "kube", "config")
	must(t, exec.Command(peer.Program(t, "tar"), "czf", bundle, "-C", dir, "./operator-system").Run())
	manage := func(verb, name string, more ...string) string {
		command := offline.Command(t, append([]string{"management", verb, name, "--project", "ops-project", "--location", "us-central1", "--endpoint", server.URL, "--kubeconfig", kubeconfig}, more...)...)
		command.Env = append(command.Env, "GOOGLE_OAUTH_ACCESS_TOKEN="+cloud.token)
		output, err := command.CombinedOutput()
		return fmt.Sprintf("%s exit: %v", output, err)
	}
	state := func(read func() any) string {
		cloud.Lock()
		defer cloud.Unlock()
		return fmt.Sprint(read())
	}
	contains(t, manage("create", "a234567890123456789", "--bundle", bundle, "--yes"), "at most 18 characters", "exit status 1")
	contains(t, manage("create", "mgmt", "--bundle", bundle), "Create the cluster mgmt", "nothing has changed")
	equal(t, "writes of a plan", state(func() any { return cloud.writes }), "0")

	create := []string{"--bundle", bundle, "--yes", "--timeout", "0"}
	state(func() any { cloud.deny = "/operations/create"; return nil })
	contains(t, manage("create", "mgmt", create...), "The role roles/container.admin allows it", "Run the command again")
	state(func() any { cloud.deny = ""; return nil })
	contains(t, manage("create", "mgmt", create...), "exit: <nil>")
	contains(t, state(func() any { return cloud.policies }), "ops-project.svc.id.goog[cnrm-system/cnrm-controller-manager]", "group:others", "group:quick", "expression:true")
	writes := state(func() any { return cloud.writes })
	contains(t, manage("create", "mgmt", create...), "exit: <nil>")
	equal(t, "writes of a repeat", state(func() any { return cloud.writes }), writes)

	kubectl := exec.Command(peer.Program(t, "kubectl"), "--kubeconfig", kubeconfig, "--context", "mgmt", "--cache-dir", t.TempDir(), "get", "configconnector", "-o", "yaml")
	kubectl.Env = []string{"GOOGLE_OAUTH_ACCESS_TOKEN=" + cloud.token}
	output, _ := kubectl.CombinedOutput()
	contains(t, string(output), "googleServiceAccount: mgmt-cnrm-system@ops-project.iam.gserviceaccount.com", "mode: cluster")

	contains(t, manage("authorize", "mgmt", "--managed-project", "ml-project", "--yes"), "exit: <nil>")
	granted := state(func() any { return cloud.policies["ml-project"] })
	contains(t, granted, "roles/container.clusterAdmin", "roles/storage.admin", "group:others")
	equal(t, "owner, unasked", strings.Contains(granted, "roles/owner"), false)
	contains(t, manage("authorize", "mgmt", "--owner"), "Grant roles/owner on ops-project")

	contains(t, manage("delete", "mgmt", "--yes"), "exit: <nil>")
	config, err := clientcmd.LoadFromFile(kubeconfig)
	must(t, err)
	equal(t, "what is left", state(func() any { return []any{cloud.cluster == nil, cloud.account, len(config.Contexts)} }), "[true false 0]")
}
