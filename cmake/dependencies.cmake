# Everything that Skiff builds with. All that the core library needs is header-only.
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
