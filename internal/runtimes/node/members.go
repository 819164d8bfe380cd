package node

// Members lists the folders of a workspace's packages. It is empty unless dir is the top of one.
func Members(dir string) []string {
	root, _ := readManifest(dir) // Detection reports a broken one.
	return memberFolders(root)
}

// Script returns the text of a script in a folder's package.json, or "".
func Script(dir, name string) string {
	m, _ := readManifest(dir)
	return m.Scripts[name]
}
