package main

import (
	"bufio"
	"crypto/tls"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atrium.dev/atrium/test/images"
	"atrium.dev/atrium/test/platform"
)

var (
	providerPeer = flag.String("provider-url", "", "another Gatekeeper provider to compare with, such as Ratify at http://127.0.0.1:6001")
	providerKey  = flag.String("provider-key", "", "the image, signed by a cosign key, that the other provider admits")
)

// ratifyRate stands in without a peer: Ratify 1.4.4 has reached it on 2 cores.
const ratifyRate = 7000

func providerRequest(key string) string {
	body, _ := json.Marshal(map[string]any{"apiVersion": "externaldata.gatekeeper.sh/v1beta1", "kind": "ProviderRequest", "request": map[string]any{"keys": []string{key}}})
	return fmt.Sprintf("POST /ratify/gatekeeper/v1/verify HTTP/1.1\r\nHost: provider\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

// once returns the body of one answer.
func (l load) once() (string, error) {
	connection, err := l.dial()
	if err != nil {
		return "", err
	}
	defer connection.Close()
	if _, err := connection.Write([]byte(l.request)); err != nil {
		return "", err
	}
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var body json.RawMessage
	err = json.NewDecoder(response.Body).Decode(&body)
	return string(body), err
}

func (l load) mustAdmit(t platform.T) {
	if body, err := l.once(); !strings.Contains(body, `"isSuccess":true`) {
		t.Fatalf("the image is not admitted: %s %v", body, err)
	}
}

// startRatify returns the address of one that trusts the key, and caches its verdicts.
func startRatify(t platform.T, key images.Key) string {
	const signature = "application/vnd.dev.cosign.artifact.sig.v1+json"
	config := platform.File(t, "config.json", fmt.Sprintf(`{
		"store": {"version": "1.0.0", "plugins": [{"name": "oras", "cosignEnabled": true, "useHttp": true, "localCachePath": %q}]},
		"policy": {"version": "1.0.0", "plugin": {"name": "configPolicy", "artifactVerificationPolicies": {%[2]q: "any"}}},
		"verifier": {"version": "1.0.0", "plugins": [{"name": "cosign", "artifactTypes": %[2]q, "key": %[3]q}]}}`,
		t.TempDir(), signature, platform.File(t, "cosign.pub", key.Public)))
	address := platform.FreeAddress(t)
	// It logs every verdict, unless RATIFY_LOG_LEVEL says otherwise.
	platform.StartPeer(t, address, "sh", "-c", `exec ratify "$@" >/dev/null 2>&1`, "sh", "serve", "--config", config, "--http", address, "--cache-enabled", "--cache-ttl", "10m")
	return address
}

func verification(t platform.T) []figure {
	atrium, address, settings := platform.UpWithProvider(t)
	registry, hanging, key := images.NewRegistry(t, "127.0.0.1", false), images.NewRegistry(t, "127.0.0.1", false), images.NewKey(t)
	hanging.Intercept(func(_ http.ResponseWriter, r *http.Request) bool { <-r.Context().Done(); return true })
	tenant, unlucky := atrium.NewTenant(t), atrium.NewTenant(t)
	for _, each := range []platform.Tenant{tenant, unlucky} {
		each.Admin.Apply(t, fmt.Sprintf("{apiVersion: atrium.dev/v1alpha1, kind: ImagePolicy, metadata: {name: p}, spec: {rules: [{name: r, images: ['**'], signers: [{name: ci, key: {inline: %q}}]}]}}", key.Public))
	}
	asking := func(tenant platform.Tenant, image string) load {
		return load{dial: func() (net.Conn, error) { return tls.Dial("tcp", address, settings) }, request: providerRequest("[" + tenant.Name + "]" + image)}
	}
	var image images.Image
	var requests int64
	cold := median(11, func() time.Duration {
		image = key.SignTag(t, registry.Push(t, platform.Name("app")+":1"))
		registry.Requests.Store(0)
		defer func() { requests = max(requests, registry.Requests.Load()) }()
		return timed(func() { asking(tenant, image.Tag).mustAdmit(t) })
	})

	loads, peer := []load{asking(tenant, image.Digest.String())}, outcome{perSecond: ratifyRate}
	if other, err := url.Parse(*providerPeer); err == nil && other.Host != "" {
		loads = append(loads, plainLoad(other.Host, providerRequest(*providerKey)))
	} else if _, err := exec.LookPath("ratify"); err == nil {
		loads = append(loads, plainLoad(startRatify(t, key), providerRequest(image.Digest.String())))
	} else {
		note("ratify is not on PATH, so its rate is taken to be %d a second", ratifyRate)
	}
	loads[len(loads)-1].mustAdmit(t)
	outcomes := compare(t, loads...)
	if len(outcomes) > 1 {
		peer = outcomes[1]
	}
	calm, stop := outcomes[0], make(chan struct{})
	go func() {
		for tick, i := time.Tick(20*time.Millisecond), 0; ; i++ {
			select {
			case <-stop:
				return
			case <-tick:
				go func() { _, _ = asking(unlucky, fmt.Sprint(hanging.Host, "/app:", i)).once() }()
			}
		}
	}()
	troubled := compare(t, loads[0])[0]
	close(stop)
	return []figure{
		{Name: "verify: cached verdicts a second, the peer over Atrium", Value: peer.perSecond / calm.perSecond, Unit: "x", Limit: 1.0 / 3, Detail: fmt.Sprintf("%.0f and %.0f, whose p99 is %s", peer.perSecond, calm.perSecond, calm.p99)},
		{Name: "verify: registry requests when cold", Value: float64(requests), Limit: 4, Detail: "in " + cold.String()},
		{Name: "verify: p99 beside a hanging registry, over alone", Value: troubled.p99.Seconds() / calm.p99.Seconds(), Unit: "x", Limit: 2, Detail: fmt.Sprint(troubled.p99, " and ", calm.p99)},
		{Name: "verify: verifications for 200 pods", Value: verificationsForPods(t, atrium, tenant, key.SignTag(t, registry.Push(t, "pods:1")).Tag), Limit: 1},
	}
}

func verificationsForPods(t platform.T, atrium *platform.Local, tenant platform.Tenant, image string) float64 {
	count := func() float64 {
		line := regexp.MustCompile(`atrium_image_verification_seconds_count\{tenant="` + tenant.Name + `"\} (\S+)`)
		value, err := strconv.ParseFloat(line.FindStringSubmatch(atrium.Admin.Request(t, "GET", "/metrics", "").Body)[1], 64)
		platform.Must(t, err)
		return value
	}
	before := count()
	var pods errgroup.Group
	pods.SetLimit(connections)
	for range 200 {
		pods.Go(func() error {
			return atrium.Kubernetes.Create(t.Context(), &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: tenant.Name, GenerateName: "p-"},
				Spec:       corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: "bench"}}, Containers: []corev1.Container{{Name: "main", Image: image}}},
			})
		})
	}
	platform.Must(t, pods.Wait())
	return count() - before
}
