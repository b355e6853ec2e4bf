package check

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const patience = time.Minute

// program is the binary that stands for the image.
var program string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "partmap-check-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	program = filepath.Join(dir, "partmap")
	if out, err := exec.Command("go", "build", "-C", "../..", "-o", program, ".").CombinedOutput(); err != nil {
		log.Panicf("%v\n%s", err, out)
	}
	m.Run()
}

// kube does as much of Kubernetes' work as it takes to run a pod's main container as a process.
type kube struct {
	t        *testing.T
	dir      string // has a directory for each pod's volumes
	secrets  secrets
	services []*corev1.Service
	http     *http.Client

	ports      map[string]map[string]net.Listener // by owner, and by the number in the manifest
	ready      endpoints
	forwarding sync.WaitGroup
}

func newKube(t *testing.T, services []*corev1.Service) *kube {
	k := &kube{t: t, dir: t.TempDir(), secrets: makeSecrets(t), services: services, ports: map[string]map[string]net.Listener{}}
	k.ready.pods = map[*pod]bool{}
	trusted := x509.NewCertPool()
	trusted.AddCert(k.secrets.certificate)
	k.http = &http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, DisableKeepAlives: true}}
	t.Cleanup(k.forwarding.Wait)
	return k
}

type pod struct {
	corev1.PodTemplateSpec
	addresses map[string]string // by the port's name
	process   *exec.Cmd
	exited    chan struct{}
}

func (p *pod) container() corev1.Container { return p.Spec.Containers[0] }

// startSet starts these pods of a StatefulSet all at once, and waits until they are ready.
func (k *kube) startSet(set *appsv1.StatefulSet, ordinals ...int) (pods []*pod) {
	for _, i := range ordinals {
		pods = append(pods, k.start(fmt.Sprint(set.Name, "-", i), set.Spec.Template))
	}
	k.awaitReady(pods...)
	return pods
}

func (k *kube) start(name string, template corev1.PodTemplateSpec) *pod {
	p := &pod{PodTemplateSpec: template, addresses: map[string]string{}, exited: make(chan struct{})}
	p.Name = name
	k.mountVolumes(p)
	p.process = exec.Command(program)
	variables := k.variables(p)
	for _, arg := range p.container().Args {
		p.process.Args = append(p.process.Args, k.localize(p, k.expand(arg, variables)))
	}
	p.process.Env = []string{}
	for name, value := range variables {
		p.process.Env = append(p.process.Env, name+"="+k.localize(p, value))
	}
	for _, port := range p.container().Ports {
		kept := k.port(name, fmt.Sprint(port.ContainerPort))
		p.addresses[port.Name] = kept.Addr().String()
		kept.Close()
	}
	var output strings.Builder
	p.process.Stdout, p.process.Stderr = &output, &output
	must(k.t, p.process.Start())
	go func() {
		_ = p.process.Wait() // ProcessState has the outcome
		close(p.exited)
	}()
	k.t.Cleanup(func() {
		_ = p.process.Process.Kill() // it may have exited
		if <-p.exited; k.t.Failed() {
			k.t.Logf("%v\n%s", p.process.Args, &output)
		}
	})
	return p
}

func (k *kube) variables(p *pod) map[string]string {
	fields := map[string]string{"metadata.name": p.Name, "status.podIP": loopback, "metadata.labels['topology.kubernetes.io/zone']": ""}
	variables := map[string]string{}
	for _, variable := range p.container().Env {
		if variable.ValueFrom == nil {
			variables[variable.Name] = k.expand(variable.Value, variables)
			continue
		}
		value, known := fields[variable.ValueFrom.FieldRef.FieldPath]
		if !known {
			k.t.Fatalf("%s comes from a field that is unknown here", variable.Name)
		}
		variables[variable.Name] = value
	}
	return variables
}

var reference = regexp.MustCompile(`\$\(\w+\)`)

func (k *kube) expand(text string, variables map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(name string) string {
		value, defined := variables[strings.Trim(name, "$()")]
		if !defined {
			k.t.Fatalf("Kubernetes would leave %s as it is, in %s", name, text)
		}
		return value
	})
}

// localize turns a path or addresses, alone or as a flag's value, into this machine's.
func (k *kube) localize(p *pod, text string) string {
	if flag, _, _ := strings.Cut(text, "="); slices.Contains([]string{"--key", "--hooks", "--health"}, flag) {
		return text // these only look like an address or a file
	}
	flag, path, isPath := strings.Cut(text, "/")
	if !isPath || flag != "" && !strings.HasSuffix(flag, "=") {
		return k.onLoopback(p, text)
	}
	for _, mount := range p.container().VolumeMounts {
		if rest, ok := strings.CutPrefix("/"+path, mount.MountPath+"/"); ok {
			return flag + filepath.Join(k.dir, p.Name, mount.Name, rest)
		}
	}
	k.t.Fatalf("%s is on no volume", text)
	return ""
}

func (k *kube) mountVolumes(p *pod) {
	for _, volume := range p.Spec.Volumes {
		dir := filepath.Join(k.dir, p.Name, volume.Name)
		must(k.t, os.MkdirAll(dir, 0o700))
		if volume.PersistentVolumeClaim != nil {
			continue
		}
		if volume.Secret != nil {
			for key, content := range k.secrets.byName[volume.Secret.SecretName] {
				must(k.t, os.WriteFile(filepath.Join(dir, key), content, 0o600))
			}
			continue
		}
		for _, source := range volume.Projected.Sources {
			for _, item := range source.Secret.Items {
				content, ok := k.secrets.byName[source.Secret.Name][item.Key]
				if !ok {
					k.t.Fatalf("the manual puts no %s in the Secret %s", item.Key, source.Secret.Name)
				}
				must(k.t, os.WriteFile(filepath.Join(dir, item.Path), content, 0o600))
			}
		}
	}
}

func (k *kube) deleteVolumes(p *pod) { must(k.t, os.RemoveAll(filepath.Join(k.dir, p.Name))) }

// awaitReady waits for each of the pods' probes. A pod that exits is a failure, though Kubernetes would restart it.
func (k *kube) awaitReady(pods ...*pod) {
	k.t.Helper()
	for _, p := range pods {
		for _, probe := range []*corev1.Probe{p.container().StartupProbe, p.container().LivenessProbe, p.container().ReadinessProbe} {
			if probe == nil {
				continue
			}
			scheme := "http://"
			if probe.HTTPGet.Scheme == corev1.URISchemeHTTPS {
				scheme = "https://"
			}
			url := scheme + p.addresses[probe.HTTPGet.Port.String()] + probe.HTTPGet.Path
			k.await(p.Name+" to answer "+url, func() bool {
				select {
				case <-p.exited:
					k.t.Fatalf("%s has exited: %v", p.Name, p.process.ProcessState)
				default:
				}
				status, _ := k.get(url)
				return status == http.StatusOK
			})
		}
		k.ready.set(p, true)
	}
}

func (k *kube) await(what string, condition func() bool) {
	k.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			k.t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

// get returns the status and the body, or 0 and the error.
func (k *kube) get(url string) (int, string) {
	answer, err := k.http.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	if err != nil {
		return 0, err.Error()
	}
	return answer.StatusCode, string(body)
}

// stop ends a pod as Kubernetes does, and wants it to exit cleanly.
func (k *kube) stop(p *pod) {
	k.t.Helper()
	k.ready.set(p, false)
	must(k.t, p.process.Process.Signal(syscall.SIGTERM))
	if k.awaitExit(p); !p.process.ProcessState.Success() {
		k.t.Fatalf("%s stopped with %v", p.Name, p.process.ProcessState)
	}
}

func (k *kube) awaitExit(p *pod) {
	k.t.Helper()
	k.ready.set(p, false)
	select {
	case <-p.exited:
	case <-time.After(patience):
		k.t.Fatalf("%s does not exit", p.Name)
	}
}

// exec runs partmap with a pod's variables, as "kubectl exec" does.
func (k *kube) exec(p *pod, command string) string {
	k.t.Helper()
	var complaints strings.Builder
	process := exec.CommandContext(k.t.Context(), program, strings.Fields(command)...)
	process.Env, process.Stderr = p.process.Env, &complaints
	out, err := process.Output()
	if err != nil {
		k.t.Fatalf("partmap %s, in %s: %v\n%s", command, p.Name, err, &complaints)
	}
	return string(out)
}
