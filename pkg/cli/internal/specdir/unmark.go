package specdir

// Unmark takes an object's annotations out of any deployment.
func Unmark(annotations map[string]string) {
	delete(annotations, nameAnnotation)
	delete(annotations, uidAnnotation)
}
