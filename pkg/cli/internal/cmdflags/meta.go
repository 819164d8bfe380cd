package cmdflags

import (
	"github.com/spf13/pflag"

	"fission.local/fission/pkg/server/api"
)

// MetaFlags are --labels and --annotation.
type MetaFlags struct{ labels, annotations []string }

// Add adds the flags to a command.
func (m *MetaFlags) Add(flags *pflag.FlagSet) {
	flags.StringSliceVar(&m.labels, "labels", nil, "Labels, as `a=b,c=d`")
	flags.StringArrayVar(&m.annotations, "annotation", nil, "An annotation, as `KEY=VALUE`; repeat for more")
}

// Apply changes the labels and annotations that the flags name.
func (m *MetaFlags) Apply(obj api.Object) error {
	labels, err := Pairs("labels", m.labels, obj.GetLabels())
	if err != nil {
		return err
	}
	annotations, err := Pairs("annotation", m.annotations, obj.GetAnnotations())
	if err != nil {
		return err
	}
	obj.SetLabels(labels)
	obj.SetAnnotations(annotations)
	return nil
}
