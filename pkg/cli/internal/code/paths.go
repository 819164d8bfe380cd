package code

// Paths lists where the files and folders that would be packed are on disk.
func (i Input) Paths() ([]string, error) {
	files, err := i.files()
	if err != nil {
		return nil, err
	}
	return files.Paths(), nil
}
