package specdir

import (
	"bytes"
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"
	jsonyaml "sigs.k8s.io/yaml"

	"fission.local/fission/pkg/server/api"
)

// Marshal writes objects, uploads and deployments as the documents of one file.
func Marshal(values ...any) ([]byte, error) {
	documents := make([]*yaml.Node, len(values))
	for i, value := range values {
		var err error
		if documents[i], err = toDocument(value); err != nil {
			return nil, err
		}
	}
	return encode(documents)
}

func encode(documents []*yaml.Node) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	for _, document := range documents {
		untagMerges(document)
		if err := encoder.Encode(document); err != nil {
			return nil, err
		}
	}
	err := encoder.Close()
	return text.Bytes(), err
}

// untagMerges keeps the library from writing "<<" as "!!merge <<".
func untagMerges(node *yaml.Node) {
	if node.Tag == "!!merge" {
		node.Tag = ""
	}
	for _, child := range node.Content {
		untagMerges(child)
	}
}

func toDocument(value any) (*yaml.Node, error) {
	var kind string
	switch stated := value.(type) {
	case api.Object:
		value = portable(stated)
	case *Upload:
		kind = kindUpload
	case Deployment:
		kind, value = kindDeployment, &stated
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(value)
	if err != nil {
		return nil, err
	}
	delete(fields, "status")
	if kind != "" {
		fields["apiVersion"], fields["kind"] = api.KindFunction.GroupVersionKind().GroupVersion().String(), kind
	}
	// This library also quotes what the older YAML of Fission and kubectl would misread, such as "no".
	text, err := jsonyaml.Marshal(fields)
	var document yaml.Node
	if err := cmp.Or(err, yaml.Unmarshal(text, &document)); err != nil {
		return nil, err
	}
	root := document.Content[0]
	rank := func(pair []*yaml.Node) int {
		return -slices.Index([]string{"include", "name", "metadata", "kind", "apiVersion"}, pair[0].Value)
	}
	byRank := func(a, b []*yaml.Node) int { return rank(a) - rank(b) }
	root.Content = slices.Concat(slices.SortedStableFunc(slices.Chunk(root.Content, 2), byRank)...)
	return &document, nil
}

// portable is an object as a file holds it. If it has no namespace, neither have its references.
func portable(obj api.Object) api.Object {
	obj = obj.DeepCopyObject().(api.Object)
	obj.GetObjectKind().SetGroupVersionKind(api.KindOf(obj).GroupVersionKind())
	delete(obj.GetAnnotations(), api.OwnerAnnotation)
	if obj.GetNamespace() == "" {
		for _, reference := range placedReferences(obj) {
			reference.Namespace = ""
		}
	}
	return obj
}
