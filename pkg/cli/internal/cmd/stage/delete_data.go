package stage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"fission.local/fission/pkg/server/api"
)

// noteData names the data that deleted functions have left. With those gone, nothing shows that it was a preview's.
func (p *project) noteData(ctx context.Context, client *api.Client, namespace string) error {
	kept, err := client.ListData(ctx, namespace, false)
	for _, data := range kept {
		if !data.InUse {
			p.IO.Notef("The data of %q is left. Delete it with: fission data delete %[1]s -n %s", data.Name, namespace)
		}
	}
	return err
}

// deleteData removes the data of a preview's deleted functions. With all set, nothing else is left in the namespace,
// and the data of functions that were deleted earlier goes too.
func (p *project) deleteData(
	ctx context.Context, client *api.Client, namespace string, gone []api.Key, all bool,
) error {
	kept, err := client.ListData(ctx, namespace, false)
	for _, data := range kept {
		if data.InUse || !all && !slices.Contains(gone, data.Reference().Key(api.KindFunction)) {
			continue
		}
		if failure := client.DeleteData(ctx, data.Reference()); failure != nil {
			err = errors.Join(err, failure)
		} else {
			p.IO.Linef("Deleted data %s/%s", data.Namespace, data.Name)
		}
	}
	if err != nil {
		return fmt.Errorf("%w\nSee the data that is left with: fission data list -n %s", err, namespace)
	}
	return nil
}
