<?php
// Prints a dump for MediaWiki to import: Page_1 to Page_100, with templates, sections, tables and links.
const PAGES = 100;
const SECTIONS = 6;

function printPage( string $title, string $text ): void {
	$text = htmlspecialchars( $text );
	echo "<page><title>$title</title><revision><timestamp>2020-01-01T00:00:00Z</timestamp>",
		"<contributor><username>Admin</username></contributor><text>$text</text></revision></page>\n";
}

function article( int $page ): string {
	$text = "{{Infobox|number=$page}}\n";
	for ( $section = 1; $section <= SECTIONS; $section++ ) {
		$related = ( $page + 7 * $section ) % PAGES + 1;
		$text .= "== Section $section ==\n";
		$text .= str_repeat( "This is '''page $page''', which is much like [[Page $related]]. ", 5 ) . "\n";
		$text .= "{| class=wikitable\n! Year !! Readers\n|-\n| 2019 || $related\n|-\n| 2020 || $page\n|}\n";
	}
	// Like a real wiki's most-read article, the first is slow to parse because of its templates.
	$sources = $page === 1 ? 8000 : 5;
	for ( $source = 1; $source <= $sources; $source++ ) {
		$text .= "{{Cite|source=$source}} ";
	}
	return $text;
}

echo "<mediawiki version=\"0.11\">\n";
printPage( 'Template:Infobox', "{| class=wikitable\n! Number\n| {{{number}}}\n|}" );
printPage( 'Template:Cite', '<sup>{{formatnum:{{{source}}}}}</sup>' );
for ( $page = 1; $page <= PAGES; $page++ ) {
	printPage( "Page $page", article( $page ) );
}
echo "</mediawiki>\n";
