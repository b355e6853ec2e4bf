package check

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const everyValue = "--values=testdata/every-value.yaml"

func TestTheChartLintsAndItsObjectsFitTogether(t *testing.T) {
	t.Parallel()
	for _, values := range []string{"--set=" + secured, "--set=" + insecure + ",backup.claim=backups", everyValue} {
		if out, err := helm(t, "lint", "--strict", chart, values); err != nil {
			t.Errorf("%s: %v\n%s", values, err, out)
		}
		checkFit(t, render(t, values))
	}
}

func TestTheExamplesObjectsFitTogether(t *testing.T) { checkFit(t, example(t)) }

// checkFit follows the references between objects, which their types leave unchecked.
func checkFit(t *testing.T, m manifests) {
	t.Helper()
	var templates []corev1.PodTemplateSpec
	for _, set := range m.statefulSets {
		templates = append(templates, set.Spec.Template)
		selected(t, set.Name, set.Spec.Selector.MatchLabels, set.Spec.Template)
		if !slices.ContainsFunc(m.services, func(s *corev1.Service) bool { return s.Name == set.Spec.ServiceName && headless(s) }) {
			t.Errorf("%s has no headless Service %s", set.Name, set.Spec.ServiceName)
		}
	}
	for _, deployment := range m.deployments {
		templates = append(templates, deployment.Spec.Template)
		selected(t, deployment.Name, deployment.Spec.Selector.MatchLabels, deployment.Spec.Template)
	}
	for _, template := range templates {
		selected(t, "the spread over zones", template.Spec.TopologySpreadConstraints[0].LabelSelector.MatchLabels, template)
	}
	for _, cronJob := range m.cronJobs {
		templates = append(templates, cronJob.Spec.JobTemplate.Spec.Template)
	}
	for _, service := range m.services {
		template := selected(t, service.Name, service.Spec.Selector, templates...)
		for _, port := range service.Spec.Ports {
			portNumber(t, template.Spec.Containers[0], port.TargetPort.String())
		}
	}
	for _, budget := range m.budgets {
		selected(t, budget.Name, budget.Spec.Selector.MatchLabels, templates...)
	}
	for _, template := range templates {
		pod := template.Spec
		if pod.EnableServiceLinks == nil || *pod.EnableServiceLinks {
			t.Errorf("%v would get the Services' PARTMAP_ variables", template.Labels)
		}
		user := fmt.Sprintf("\nUSER %d:%d\n", *pod.SecurityContext.RunAsUser, *pod.SecurityContext.FSGroup)
		if !strings.Contains(string(read(t, "../../Dockerfile")), user) {
			t.Errorf("%v has %q, and the image has not", template.Labels, user)
		}
	}
}

func headless(service *corev1.Service) bool { return service.Spec.ClusterIP == corev1.ClusterIPNone }

func selects(selector map[string]string, pod metav1.ObjectMeta) bool {
	return labels.SelectorFromSet(selector).Matches(labels.Set(pod.Labels))
}

func selected(t *testing.T, by string, selector map[string]string, templates ...corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	t.Helper()
	found := slices.DeleteFunc(slices.Clone(templates), func(p corev1.PodTemplateSpec) bool { return !selects(selector, p.ObjectMeta) })
	if len(found) != 1 {
		t.Fatalf("%s selects %d kinds of pod", by, len(found))
	}
	return found[0]
}

func portNumber(t *testing.T, container corev1.Container, name string) int32 {
	t.Helper()
	i := slices.IndexFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.Name == name })
	if i < 0 {
		t.Fatalf("%s has no port %s", container.Name, name)
	}
	return container.Ports[i].ContainerPort
}

func TestBadValuesAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ release, values, want string }{
		{release, "insecure=true", "image is empty"},
		{release, "image=x", "secrets.tls, secrets.tokens, secrets.clusterKey; make them"},
		{release, "image=x,secrets.tls=a,secrets.tokens=b", "no Secret is named in secrets.clusterKey;"},
		{release, insecure + ",secrets.tls=a", "one or the other"},
		{release, insecure + ",replicas=1", "founders=1"},
		{release, insecure + ",replicas=10", "replicas"},
		{release, insecure + ",replicaCount=5", "replicaCount"},
		{release, insecure + ",settings.cluster=x", "cluster"},
		{release, insecure + ",backup.keep=0", "keep"},
		{release, insecure + ",backup.schedule=daily", "schedule"},
		{release, "image=x,insecure=no", "boolean"},
		{"part.map", insecure, "names its Services"},
	} {
		if out, err := helm(t, "template", c.release, chart, "--set", c.values); err == nil || !strings.Contains(string(out), c.want) {
			t.Errorf("%s: got %v, want a failure with %q\n%.300s", c.values, err, c.want, out)
		}
	}
}

func TestScalingChangesNoPodAndTheBudgetKeepsAMajority(t *testing.T) {
	t.Parallel()
	first := render(t, "--set", secured).statefulSets[0].Spec
	for replicas, majority := range map[int32]int{3: 2, 4: 3, 5: 3} {
		m := render(t, "--set", fmt.Sprint(secured, ",replicas=", replicas))
		if first.Replicas = &replicas; !reflect.DeepEqual(m.statefulSets[0].Spec, first) {
			t.Errorf("with %d replicas, the StatefulSet differs in more than their number", replicas)
		}
		if got := m.budgets[0].Spec.MinAvailable.IntValue(); got != majority {
			t.Errorf("the budget keeps %d of %d", got, replicas)
		}
	}
	if other := render(t, "--set", secured+",founders=1").statefulSets[0].Spec; reflect.DeepEqual(other.Selector, first.Selector) {
		t.Error("the selector would let the founders change")
	}
}

func TestOnlyReadinessWaitsForAMajority(t *testing.T) {
	t.Parallel()
	set := render(t, "--set", secured).statefulSets[0].Spec
	node := set.Template.Spec.Containers[0]
	got := []string{string(set.PodManagementPolicy), node.StartupProbe.HTTPGet.Path, node.LivenessProbe.HTTPGet.Path, node.ReadinessProbe.HTTPGet.Path}
	if want := []string{string(appsv1.ParallelPodManagement), "/livez", "/livez", "/readyz"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// On loopback a node starts without these, so the tests that run nodes would not miss them all.
func TestTheValuesBecomeFlags(t *testing.T) {
	t.Parallel()
	for values, flags := range map[string][]string{
		"--set=" + insecure: {"--insecure"},
		everyValue:          {"--cluster-key=/etc/partmap/cluster.key", "--history-limit=2000000", "--election-timeout=2s"},
	} {
		args := render(t, values).statefulSets[0].Spec.Template.Spec.Containers[0].Args
		for _, flag := range flags {
			if !slices.Contains(args, flag) {
				t.Errorf("%s is not in %v", flag, args)
			}
		}
	}
}
