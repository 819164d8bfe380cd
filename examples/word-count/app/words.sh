#!/bin/sh
# Prints the commonest words of the request's body: ten, or as many as ?top=N asks for.
top=${QUERY_STRING#top=}
case $top in
'' | *[!0-9]*) top=10 ;;
esac
tr -cs '[:alpha:]' '\n' | tr '[:upper:]' '[:lower:]' | grep . | sort | uniq -c | sort -k1,1nr -k2 |
	head -n "$top" | awk '{ print $2, $1 }'
