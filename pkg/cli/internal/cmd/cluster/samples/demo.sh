#!/bin/sh
echo "Hello, world, from a shell script on $(uname -s)!"
