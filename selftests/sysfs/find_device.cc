// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Prints the device and the index of an interface's GID for IPv4.
#include <filesystem>
#include <fstream>
#include <iostream>

namespace fs = std::filesystem;

static std::string first_line(const fs::path &path)
{
	std::ifstream file(path);
	std::string line;

	std::getline(file, line);
	return line;
}

int main(int, char **argv)
{
	for (const auto &entry : fs::recursive_directory_iterator("/sys/class/infiniband")) {
		const fs::path folder = entry.path().parent_path();

		if (folder.filename() != "ndevs" || first_line(entry) != argv[1])
			continue;

		const fs::path index = entry.path().filename();

		if (first_line(folder / "../../gids" / index).find(":ffff:") != std::string::npos)
			std::cout << fs::canonical(folder / "../../../..").filename().string() << ' '
				  << index.string() << '\n';
	}
}
