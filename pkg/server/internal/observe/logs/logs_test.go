package logs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/observe/logs"
	"fission.local/fission/pkg/server/internal/storage/store/storetest"
)

const maxBytes = 4000

// numbered makes lines from..to of one instance.
func numbered(from, to int) (lines []api.LogLine, texts []string) {
	for i := from; i <= to; i++ {
		lines = append(lines, api.LogLine{
			Time: time.Unix(int64(i), 0), Namespace: "default", Function: "fn@2", Instance: "a", Text: fmt.Sprint(i),
		})
		texts = append(texts, fmt.Sprint(i))
	}
	return lines, texts
}

func TestEachLineOnceThroughRepeatsRotationsAndRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		objects, cache := storetest.New(t)
		_, _ = objects.Create(t.Context(), &api.Function{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "fn"}})
		synctest.Wait()
		dir := t.TempDir()
		file := filepath.Join(dir, "v1", "default", "fn.log")
		s := logs.New(t.Context(), dir, maxBytes, cache)
		read := func(into *[]string, options api.LogOptions) {
			_ = s.Read(t.Context(), "default", "fn", options, func(lines []api.LogLine) bool {
				for _, line := range lines {
					*into = append(*into, line.Text)
				}
				return true
			})
		}
		var followed, tail, kept []string
		go read(&followed, api.LogOptions{Follow: true})
		for last := 5; last <= 200; last += 5 {
			synctest.Wait()
			lines, _ := numbered(max(last-7, 1), last)
			s.Append(lines)
		}
		synctest.Wait()
		if _, want := numbered(1, 200); !slices.Equal(followed, want) {
			t.Errorf("followed %v", followed)
		}

		content, _ := os.ReadFile(file)
		_ = os.WriteFile(file, append(content, `{"time":"half a li`...), 0o600)
		s = logs.New(t.Context(), dir, maxBytes, cache)
		lines, _ := numbered(195, 202)
		s.Append(lines)
		read(&tail, api.LogOptions{Tail: 10})
		read(&kept, api.LogOptions{Tail: -1})
		if _, want := numbered(193, 202); !slices.Equal(tail, want) || len(kept) < 15 || len(kept) > maxBytes/100 {
			t.Errorf("the tail is %v, of %d lines", tail, len(kept))
		}

		_ = objects.Delete(t.Context(), api.KindFunction, "default", "fn")
		synctest.Wait()
		s.Append(lines)
		if left, _ := filepath.Glob(file + "*"); len(left) > 0 {
			t.Errorf("left %v", left)
		}
	})
}

func TestLogsOfAFunctionDeletedBetweenRunsAreRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		objects, cache := storetest.New(t)
		_, _ = objects.Create(t.Context(), &api.Function{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "kept"}})
		synctest.Wait()
		dir := t.TempDir()
		folder := filepath.Join(dir, "v1", "default")
		_ = os.MkdirAll(folder, 0o700)
		for _, name := range []string{"gone.log", "rotated.log.old", "kept.log", "kept.log.old"} {
			_ = os.WriteFile(filepath.Join(folder, name), nil, 0o600)
		}
		logs.New(t.Context(), dir, maxBytes, cache)
		left, _ := filepath.Glob(filepath.Join(folder, "*"))
		if !slices.Equal(left, []string{filepath.Join(folder, "kept.log"), filepath.Join(folder, "kept.log.old")}) {
			t.Errorf("left %v", left)
		}
	})
}
