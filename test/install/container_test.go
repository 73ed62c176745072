//go:build interop && linux

package install

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/weftmq/weft/test/harness"
)

const password = "a-password"

// container is the Dockerfile's last stage, carried out by hand in a root and a network of its own.
type container struct {
	jail
	address                      string
	ports                        []string
	entrypoint, cmd, healthCheck []string
}

func newContainer(t *testing.T, number int) *container {
	c := &container{jail: jail{root: newRoot(t), network: harness.NewNamespace(t)}, address: fmt.Sprint("192.0.2.", number)}
	must(t, harness.OwnNamespace.IP(fmt.Sprintf("link add pod%d up master pods type veth peer name eth0 netns %d", number, c.network)))
	must(t, c.network.IP("link set lo up", "address add "+c.address+"/24 dev eth0", "link set eth0 up"))

	must(t, os.MkdirAll(built(t, "empty"), 0o755))
	inBuildStage := strings.NewReplacer("/out/", dist+"/", "/src/", repository+"/", "$TARGETARCH", runtime.GOARCH)
	_, stage, _ := strings.Cut(read(t, repository+"/Dockerfile"), "FROM scratch\n")
	for line := range strings.Lines(stage) {
		switch instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " "); instruction {
		case "COPY":
			words := strings.Fields(rest)
			from, to := inBuildStage.Replace(words[len(words)-2]), c.root+words[len(words)-1]
			must(t, os.MkdirAll(filepath.Dir(to), 0o755))
			run(t, "cp", "-r", from, to)
			if owner, found := strings.CutPrefix(words[1], "--chown="); found {
				run(t, "chown", owner, to)
			}
		case "USER":
			c.user = rest
		case "ENV":
			c.env = append(c.env, rest)
		case "EXPOSE":
			c.ports = strings.Fields(rest)
		case "ENTRYPOINT":
			must(t, json.Unmarshal([]byte(rest), &c.entrypoint))
		case "CMD":
			must(t, json.Unmarshal([]byte(rest), &c.cmd))
		case "HEALTHCHECK":
			must(t, json.Unmarshal([]byte(strings.TrimPrefix(rest, "CMD")), &c.healthCheck))
		case "#", "ARG", "VOLUME":
		default:
			t.Fatalf("this test cannot follow %q", line)
		}
	}
	return c
}

func (c *container) expectOpen(t *testing.T, port string) {
	t.Helper()
	conn, err := net.Dial("tcp", net.JoinHostPort(c.address, port))
	must(t, err)
	must(t, conn.Close())
}

func (c *container) urlFlag() string { return "--url=amqp://admin:" + password + "@" + c.address }

func TestTheImageServesOnlyWithAPassword(t *testing.T) {
	t.Parallel()
	c := newContainer(t, 100)
	command := slices.Concat(c.entrypoint, c.cmd)
	if out, err := c.command(command...).CombinedOutput(); err == nil || !strings.Contains(string(out), "password_env") {
		t.Errorf("with no password: %v, %s", err, out)
	}
	c.env = append(c.env, "WEFT_PASSWORD="+password)
	broker := c.start(t, command...)
	harness.Eventually(t, "the health check", func() bool { return c.command(c.healthCheck...).Run() == nil })
	for _, port := range c.ports {
		c.expectOpen(t, port)
	}
	c.send(t, "hello", c.urlFlag())
	expect(t, "the list", output(t, c.command("weft", "ctl", "list_queues")), "kept\t1")
	broker.stop()
}

// object has those fields of cell.yaml's objects that decide how a node runs.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		Ports       []struct{ Port string }
		ServiceName string `yaml:"serviceName"`
		Replicas    int
		Template    struct {
			Spec struct{ Containers []podContainer }
		}
	}
}

type podContainer struct {
	Args  []string
	Env   []variable
	Ports []struct {
		Name   string
		Number string `yaml:"containerPort"`
	}
	Readiness probe `yaml:"readinessProbe"`
	Startup   probe `yaml:"startupProbe"`
	Liveness  probe `yaml:"livenessProbe"`
}

type variable struct {
	Name string
	From struct {
		Field struct {
			Path string `yaml:"fieldPath"`
		} `yaml:"fieldRef"`
		Secret struct{ Key string } `yaml:"secretKeyRef"`
	} `yaml:"valueFrom"`
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

func readManifest(t *testing.T) (set object, servicePorts []string) {
	for decoder := yaml.NewDecoder(strings.NewReader(read(t, repository+"/packaging/container/cell.yaml"))); ; {
		var o object
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return set, servicePorts
		}
		must(t, err)
		if o.Kind == "StatefulSet" {
			set = o
		}
		for _, port := range o.Spec.Ports {
			servicePorts = append(servicePorts, port.Port)
		}
	}
}

// pod is one of the StatefulSet's, with a hosts file in place of the cluster's DNS.
type pod struct {
	*container
	spec podContainer
	argv []string
}

func newPod(t *testing.T, set object, ordinal int) pod {
	const namespace = "shop"
	p := pod{container: newContainer(t, ordinal+1), spec: set.Spec.Template.Spec.Containers[0]}
	hosts := ""
	for i := range set.Spec.Replicas {
		hosts += fmt.Sprintf("192.0.2.%d %s-%d.%s.%s.svc\n", i+1, set.Metadata.Name, i, set.Spec.ServiceName, namespace)
	}
	write(t, p.root+"/etc/hosts", hosts)
	write(t, p.root+"/etc/nsswitch.conf", "hosts: files\n")
	must(t, os.Remove(p.root+"/tmp"))                           // The root is read-only.
	must(t, os.Mkdir(p.root+"/var/lib/weft/lost+found", 0o700)) // As on a new volume.

	sources := map[string]string{
		"metadata.name": fmt.Sprint(set.Metadata.Name, "-", ordinal), "metadata.namespace": namespace,
		"cell-secret": "a secret of some length", "password": password,
	}
	values := map[string]string{}
	for _, v := range p.spec.Env {
		values["$("+v.Name+")"] = sources[v.From.Field.Path+v.From.Secret.Key]
		p.env = append(p.env, v.Name+"="+values["$("+v.Name+")"])
	}
	p.argv = slices.Clone(p.entrypoint)
	for _, arg := range p.spec.Args {
		p.argv = append(p.argv, regexp.MustCompile(`\$\(\w+\)`).ReplaceAllStringFunc(arg, func(name string) string { return values[name] }))
	}
	return p
}

func (p pod) passes(probe probe) bool {
	for _, port := range p.spec.Ports {
		if port.Name == probe.Get.Port {
			client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
			response, err := client.Get("http://" + net.JoinHostPort(p.address, port.Number) + probe.Get.Path)
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		}
	}
	return false
}

func TestTheStatefulSetFoundsACellThatOutlastsARollingUpdate(t *testing.T) {
	t.Parallel()
	set, servicePorts := readManifest(t)
	var pods []pod
	var nodes []server
	for i := range set.Spec.Replicas {
		p := newPod(t, set, i)
		pods, nodes = append(pods, p), append(nodes, p.start(t, p.argv...))
		harness.Eventually(t, "the startup probe", func() bool { return p.passes(p.spec.Startup) })
		if i == 0 && (!p.passes(p.spec.Liveness) || p.passes(p.spec.Readiness)) {
			t.Error("a node that waits for the others must be alive, and not ready")
		}
	}
	settle := func() {
		t.Helper()
		for _, p := range pods {
			harness.Eventually(t, "the readiness probe", func() bool { return p.passes(p.spec.Readiness) })
		}
		harness.Eventually(t, "three voters", func() bool {
			status, _ := pods[0].command("weft", "ctl", "cell", "status").Output()
			return strings.Contains(string(status), "3 of 3 voters")
		})
	}
	settle()
	for _, port := range servicePorts {
		pods[0].expectOpen(t, port)
	}
	pods[0].send(t, "before the update", pods[1].urlFlag())
	for i, p := range slices.Backward(pods) {
		nodes[i].stop()
		p.start(t, p.argv...)
		settle()
	}
	pods[0].receive(t, "before the update", pods[2].urlFlag())
}
