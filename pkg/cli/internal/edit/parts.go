package edit

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
)

// NameFor is the name wanted for a function's own package or route.
// The suffix leaves the function's own name free for what users create.
func NameFor(kind api.Kind, function string) string {
	if kind == api.KindHTTPTrigger {
		return fmt.Sprintf("%.52s-url", function)
	}
	return fmt.Sprintf("%.52s-code", function)
}

// Numbered is the name to try on an attempt, counted from 1.
func Numbered(wanted string, attempt int) string {
	if attempt == 1 {
		return wanted
	}
	return fmt.Sprintf("%.57s-%d", wanted, attempt)
}

// MarkFor marks a package or a route to go when a function does.
func MarkFor(meta metav1.ObjectMeta, function string) metav1.ObjectMeta {
	metav1.SetMetaDataAnnotation(&meta, api.OwnerAnnotation, function)
	return meta
}

// madeFor names and marks a new package or route of a function.
func (d Deployer) madeFor(ctx context.Context, kind api.Kind, function string) (metav1.ObjectMeta, error) {
	name, err := d.freeName(ctx, kind, NameFor(kind, function))
	return MarkFor(metav1.ObjectMeta{Name: name}, function), err
}

// freeName returns the wanted name or, if an object of the kind has it, that name with a number.
func (d Deployer) freeName(ctx context.Context, kind api.Kind, wanted string) (string, error) {
	for attempt := 1; ; attempt++ {
		name := Numbered(wanted, attempt)
		if _, err := d.To.Get(ctx, kind, d.Namespace(), name); apierrors.IsNotFound(err) {
			return name, nil
		} else if err != nil {
			return "", err
		}
	}
}

// PackageFor returns a function's current package, which may be nil, if that was made for it and is not shared.
// Otherwise it returns an empty one, to be created.
func (d Deployer) PackageFor(ctx context.Context, function string, current *api.Package) (*api.Package, error) {
	if current != nil && current.Annotations[api.OwnerAnnotation] == function {
		if users, err := d.otherUsers(ctx, current, ""); err != nil || len(users) <= 1 {
			return current, err
		}
	}
	meta, err := d.madeFor(ctx, api.KindPackage, function)
	return &api.Package{ObjectMeta: meta}, err
}
