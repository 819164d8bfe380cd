package incluster

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
)

func TestOnePodHasItsTurn(t *testing.T) {
	now := time.Unix(100, 0)
	rapid.Check(t, func(t *rapid.T) {
		var pods, staying []*corev1.Pod
		stopping := false
		for i := range rapid.IntRange(1, 5).Draw(t, "pods") {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprint("pod", i), CreationTimestamp: metav1.Unix(rapid.Int64Range(1, 3).Draw(t, "created"), 0),
			}}
			switch rapid.SampledFrom([]string{"running", "stopping", "lost", "evicted"}).Draw(t, "state") {
			case "running":
				staying = append(staying, pod)
			case "stopping":
				pod.DeletionTimestamp, stopping = new(metav1.NewTime(now.Add(time.Second))), true
			case "lost":
				pod.DeletionTimestamp = new(metav1.NewTime(now.Add(-time.Second)))
			case "evicted":
				pod.Status.Phase = corev1.PodFailed
			}
			pods = append(pods, pod)
		}
		active, want := 0, min(1, len(staying))
		for _, pod := range staying {
			if predecessor(pods, pod.Name, now) == "" {
				active++
			}
		}
		if stopping {
			want = 0
		}
		if active != want {
			t.Fatalf("%d pods have their turn, want %d", active, want)
		}
	})
}
