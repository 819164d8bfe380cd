// Package buildpod runs builds on Kubernetes. A builder pod takes one build at a time, and
// stays for a while afterwards so that the next build finds its caches.
package buildpod

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/limits"
	"fission.local/fission/internal/notify"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/builder/recipe"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
	"fission.local/fission/pkg/server/internal/web"
)

// Config configures a Builder.
type Config struct {
	Client  *kube.Client
	Image   podspec.Image
	Cluster podspec.Cluster
	// Variables go to every build, as NAME=VALUE.
	Variables []string
	// Token is the internal one. Each pod gets only a credential derived from it.
	Token       string
	OpenArchive driver.OpenArchive
	Limits      limits.Limits
}

// Builder is a driver.Builder.
type Builder struct {
	config  Config
	pods    cache.SharedIndexInformer
	changed notify.Signal

	mu  sync.Mutex
	use map[driver.Key]use // By pod.
}

// Start returns once it knows of the pods that exist. It manages them until ctx ends.
func Start(ctx context.Context, config Config) (*Builder, error) {
	config.Limits = config.Limits.WithDefaults()
	b := &Builder{config: config, use: map[driver.Key]use{}}
	b.pods = config.Client.Pods().Informer("", kube.ManagedLabel+"=true,"+podspec.RoleLabel+"="+string(api.RoleBuilder))
	_, err := b.pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { b.changed.Raise() },
		UpdateFunc: func(any, any) { b.changed.Raise() },
		DeleteFunc: func(any) { b.changed.Raise() },
	})
	if err != nil {
		return nil, err
	}
	go b.pods.RunWithContext(ctx)
	if !cache.WaitFor(ctx, "", b.pods.HasSyncedChecker()) {
		return nil, fmt.Errorf("listing builder pods: %w", context.Cause(ctx))
	}
	go b.removeUnused(ctx)
	return b, nil
}

// Build implements driver.Builder.
func (b *Builder) Build(ctx context.Context, build driver.Build, log, artifact io.Writer) error {
	wanted := template(build.Environment, b.config)
	if wanted.Spec.Containers[0].Image == "" {
		return fmt.Errorf("environment %q has no builder: give it one with `fission env update %[1]s --builder IMAGE`, "+
			"or deploy code that needs no build with --code or --deploy", build.Environment.Name)
	}
	source, err := b.config.OpenArchive(ctx, build.Package.Spec.Source)
	if err != nil {
		return err
	}
	job := recipe.NewJob(build, build.Environment.Spec.Runtime.Builtin, b.config.Limits)
	for {
		pod, reused, err := b.claim(ctx, wanted, log)
		if err != nil {
			return err
		}
		frames, err := b.submitWhenRunning(ctx, pod, job, source)
		if err == nil {
			defer frames.Close()
			return b.follow(ctx, pod, frames, log, artifact)
		}
		b.release(ctx, pod, ctx.Err() == nil)
		// An old pod may have died unnoticed, as after a reboot. The build then tries another.
		if !reused || ctx.Err() != nil {
			return fmt.Errorf("the builder pod %s: %w", pod.Name, err)
		}
	}
}

func (b *Builder) follow(ctx context.Context, pod driver.Key, frames io.Reader, log, artifact io.Writer) error {
	err := relay(frames, log, artifact)
	lost := errors.Is(err, errLost) && ctx.Err() == nil
	if lost {
		// Kubernetes soon knows why, such as that it ran out of memory.
		waiting, cancel := context.WithTimeout(ctx, podspec.PendingTimeout)
		defer cancel()
		if cause := b.await(waiting, pod, func(*corev1.Pod) bool { return false }); waiting.Err() == nil {
			err = fmt.Errorf("%w %s: %w", errLost, pod.Name, cause)
		}
	}
	b.release(ctx, pod, lost)
	return err
}

// submitWhenRunning allows for the moment between a container's start and its agent's.
func (b *Builder) submitWhenRunning(
	ctx context.Context, key driver.Key, job recipe.Job, source string,
) (io.ReadCloser, error) {
	const dialTimeout = 20 * time.Second
	var deadline time.Time
	for ; ; time.Sleep(50 * time.Millisecond) {
		var address string
		err := b.await(ctx, key, func(pod *corev1.Pod) bool {
			address = pod.Status.PodIP
			return address != "" && pod.Status.Phase == corev1.PodRunning
		})
		if err != nil {
			return nil, err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(dialTimeout)
		}
		agent := web.Peer{URL: "http://" + net.JoinHostPort(address, agentPort), Token: b.tokenOf(key)}
		frames, err := submit(ctx, agent, job, source)
		refusal, ok := errors.AsType[*net.OpError](err)
		if !ok || refusal.Op != "dial" || ctx.Err() != nil || time.Now().After(deadline) {
			return frames, err
		}
	}
}

func (b *Builder) tokenOf(pod driver.Key) string {
	return web.Derive(b.config.Token, "builder "+pod.String())
}

// await returns nil once a pod is as wanted, or why it never will be.
func (b *Builder) await(ctx context.Context, key driver.Key, wanted func(*corev1.Pod) bool) error {
	for {
		changed := b.changed.Next()
		var again <-chan time.Time
		pod := b.lookup(key)
		if pod == nil || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded {
			return errors.New("it was deleted or stopped; `fission pkg rebuild` tries again")
		}
		if trouble := b.config.Cluster.Patient(podspec.Stuck(pod)); trouble != nil {
			remaining := trouble.Remaining(time.Now())
			if remaining <= 0 {
				return trouble
			}
			again = time.After(remaining)
		} else if wanted(pod) {
			return nil
		}
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (b *Builder) lookup(key driver.Key) *corev1.Pod {
	item, _, _ := b.pods.GetStore().GetByKey(key.String())
	pod, _ := item.(*corev1.Pod)
	return pod
}
