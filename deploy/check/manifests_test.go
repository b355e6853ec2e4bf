package check

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	streams "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// The chart, and the names with which the manual installs it.
const (
	chart     = "../helm/partmap"
	release   = "partmap"
	namespace = "partmap"

	secured  = "image=partmap:v1,secrets.tls=partmap-tls,secrets.tokens=partmap-tokens,secrets.clusterKey=partmap-key"
	insecure = "image=partmap:v1,insecure=true"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

// helm returns what it printed, which after a failure is the reason.
func helm(t *testing.T, args ...string) ([]byte, error) {
	t.Helper()
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip("helm is not on the PATH; .ci/install-tools puts it in .tools/bin")
	}
	out, err := exec.CommandContext(t.Context(), "helm", args...).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		out = append(out, failed.Stderr...)
	}
	return out, err
}

// manifests are the objects of one namespace.
type manifests struct {
	statefulSets []*appsv1.StatefulSet
	deployments  []*appsv1.Deployment
	cronJobs     []*batchv1.CronJob
	services     []*corev1.Service
	budgets      []*policyv1.PodDisruptionBudget
}

func render(t *testing.T, flags ...string) manifests {
	t.Helper()
	out, err := helm(t, append([]string{"template", release, chart, "--namespace", namespace}, flags...)...)
	if err != nil {
		t.Fatalf("helm template %v: %v\n%s", flags, err, out)
	}
	m, err := decode(out)
	must(t, err)
	return m
}

func example(t *testing.T) manifests {
	t.Helper()
	paths, err := filepath.Glob("../kubernetes/*.yaml")
	must(t, err)
	var files [][]byte
	for _, path := range paths {
		files = append(files, read(t, path))
	}
	m, err := decode(bytes.Join(files, []byte("---\n")))
	must(t, err)
	return m
}

// decode refuses a kind or a field that Kubernetes does not know, and a field that is given twice.
func decode(stream []byte) (m manifests, err error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(appsv1.AddToScheme(scheme), batchv1.AddToScheme(scheme), corev1.AddToScheme(scheme), policyv1.AddToScheme(scheme)); err != nil {
		return m, err
	}
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	documents := streams.NewYAMLReader(bufio.NewReader(bytes.NewReader(stream)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return m, nil
		} else if err != nil {
			return m, err
		}
		if document, err = yaml.YAMLToJSONStrict(document); err != nil {
			return m, err
		}
		object, kind, err := decoder.Decode(document, nil, nil)
		if err != nil {
			return m, err
		}
		switch object := object.(type) {
		case *appsv1.StatefulSet:
			m.statefulSets = append(m.statefulSets, object)
		case *appsv1.Deployment:
			m.deployments = append(m.deployments, object)
		case *batchv1.CronJob:
			m.cronJobs = append(m.cronJobs, object)
		case *corev1.Service:
			m.services = append(m.services, object)
		case *policyv1.PodDisruptionBudget:
			m.budgets = append(m.budgets, object)
		default:
			return m, errors.New("no check covers " + kind.String())
		}
	}
}

func TestDecodingIsStrict(t *testing.T) {
	const service = "apiVersion: v1\nkind: Service\nspec:\n  clusterIP: None\n"
	_, err := decode([]byte(service))
	must(t, err)
	for _, slip := range []string{"  publishNotReady: true", "  Selector: {}", "  clusterIP: None", "  selector: {founders: 3}"} {
		if _, err := decode([]byte(service + slip)); err == nil {
			t.Errorf("%q was accepted", slip)
		}
	}
}
