// Package trace reads recorded requests from the files that people have: lists
// of keys, CSV, Twitter's cache traces, web servers' access logs and Redis
// MONITOR output. Files are streamed, so their length does not matter.
//
// A [Source] names a file. [Open] returns a [Reader] of its requests, for a
// replay, and [Summarize] counts them and fits their skew. A Reader has four stages:
//
//   - A lineReader decompresses and decodes the file, and splits it into lines.
//   - detectFormat looks at the first lines and picks a parser. A file that could
//     be read in two ways is refused, with the setting that settles it.
//   - The parser, one file for each format, turns a line into a row. A line that
//     it cannot read is skipped and counted.
//   - If the rows have times, a reorderBuffer sorts them.
package trace
