<?php
// MediaWiki's settings: what its installer wrote, then Redis as its manual describes.
$data = getenv( 'EXAMPLE_DATA' );
require "$data/LocalSettings.php";

// Write nothing outside the throwaway folder, and contact nobody.
$wgCacheDirectory = "$data/cache";
$wgUploadDirectory = "$data/images";
$wgTmpDirectory = $data;
$wgDBerrorLog = false;
$wgDebugLogGroups = [ 'exception' => 'php://stderr', 'fatal' => 'php://stderr' ];
$wgPingback = false;
$wgUseInstantCommons = false;
$wgEnableEmail = false;

// Jobs are left to a job runner, as on any busy wiki, and not run by page views.
$wgJobRunRate = 0;

// The pages are imported before the proxies exist, straight into the database.
if ( PHP_SAPI === 'cli' ) {
	return;
}

$wgDBserver = '127.0.0.1:' . getenv( 'DB_PORT' );
$wgObjectCaches['redis'] = [
	'class' => 'RedisBagOStuff',
	'servers' => [ '127.0.0.1:' . getenv( 'REDIS_PORT' ) ],
	'password' => getenv( 'REDIS_PASSWORD' ) ?: null,
];
$wgMainCacheType = 'redis';
$wgParserCacheType = 'redis';
$wgParserCacheExpireTime = (int)( getenv( 'CACHE_TTL' ) ?: 86400 );
