package agent

import (
	"testing"

	"fission.local/fission/pkg/server/api"
)

func TestAPythonFunctionCanSpawnProcessesWhateverItsFileIsCalled(t *testing.T) {
	const code = `
import concurrent.futures, multiprocessing

def source(_):
    return __file__

def main():
    for method in ("spawn", "forkserver"):
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
            assert pool.submit(source, 1).result() == __file__
    return "ok"
`
	newRig(t, api.Python).runLoadCases(t, []loadCase{
		{name: "single file", code: file("hello.py", code)},
		{name: "called main", code: file("main.py", code)},
		{name: "no file name", code: file("", code)},
		{name: "named like a standard module", code: file("json.py", code)},
		{name: "dots in its name", code: zipped(files{"hello.v2.py": code})},
		{name: "folder", code: zipped(files{"app/hello.py": code})},
	})
}
