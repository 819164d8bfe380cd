package trigger

// RevisionHeader has the number of the only revision that may get a call. If another
// serves under the function's name by then, the router answers 412 and sends nothing.
const RevisionHeader = "X-Fission-Function-Wanted-Revision"
