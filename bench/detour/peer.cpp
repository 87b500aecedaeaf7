// Bakes a level with Recast, and times Detour's paths over it. The benchmark `world navmeshes` builds and drives it.
//
// It reads: the agent's radius, height, step and slope; a voxel's width and height; a count and so many triangles; a count and so
// many pairs of points. It prints the number of its polygons, a line with the vertices of each, and a line for each pair with the corners of the whole
// path, if it found one. Then for each word that it reads, it prints the seconds that all pairs take.

#include <DetourNavMeshBuilder.h>
#include <DetourNavMeshQuery.h>
#include <Recast.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <vector>

namespace {

constexpr int kMostPolygons = 2048;

double Seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

std::vector<float> ReadList(size_t width) {
  size_t count = 0;
  std::cin >> count;
  std::vector<float> numbers(count * width);
  for (float& number : numbers) std::cin >> number;
  return numbers;
}

// The steps and the settings are those of Recast's own tool, as ours are.
dtNavMeshCreateParams Bake() {
  float radius = 0, height = 0, step = 0, slope = 0, wide = 0, high = 0;
  std::cin >> radius >> height >> step >> slope >> wide >> high;
  const std::vector<float> vertices = ReadList(9);
  const int count = static_cast<int>(vertices.size() / 9);
  std::vector<int> indices(vertices.size() / 3);
  std::iota(indices.begin(), indices.end(), 0);
  std::vector<unsigned char> areas(count);
  const int headroom = static_cast<int>(std::ceil(height / high)), climb = static_cast<int>(step / high);

  rcContext context(false);
  dtNavMeshCreateParams mesh{};
  int across = 0, down = 0;
  rcCalcBounds(vertices.data(), 3 * count, mesh.bmin, mesh.bmax);
  rcCalcGridSize(mesh.bmin, mesh.bmax, wide, &across, &down);
  rcHeightfield& field = *rcAllocHeightfield();
  rcCreateHeightfield(&context, field, across, down, mesh.bmin, mesh.bmax, wide, high);
  rcMarkWalkableTriangles(&context, slope, vertices.data(), 3 * count, indices.data(), count, areas.data());
  rcRasterizeTriangles(&context, vertices.data(), 3 * count, indices.data(), areas.data(), count, field, climb);
  rcFilterLowHangingWalkableObstacles(&context, climb, field);
  rcFilterLedgeSpans(&context, headroom, climb, field);
  rcFilterWalkableLowHeightSpans(&context, headroom, field);
  rcCompactHeightfield& compact = *rcAllocCompactHeightfield();
  rcBuildCompactHeightfield(&context, headroom, climb, field, compact);
  rcErodeWalkableArea(&context, static_cast<int>(std::ceil(radius / wide)), compact);
  rcBuildDistanceField(&context, compact);
  rcBuildRegions(&context, compact, 0, 8 * 8, 20 * 20);
  rcContourSet& contours = *rcAllocContourSet();
  rcBuildContours(&context, compact, 1.3F, 40, contours);
  rcPolyMesh& polygons = *rcAllocPolyMesh();
  rcBuildPolyMesh(&context, contours, 6, polygons);
  rcPolyMeshDetail& detail = *rcAllocPolyMeshDetail();
  rcBuildPolyMeshDetail(&context, polygons, compact, 6 * wide, high, detail);
  std::fill_n(polygons.flags, polygons.npolys, 1);

  mesh.verts = polygons.verts, mesh.vertCount = polygons.nverts;
  mesh.polys = polygons.polys, mesh.polyCount = polygons.npolys, mesh.nvp = polygons.nvp;
  mesh.polyAreas = polygons.areas, mesh.polyFlags = polygons.flags;
  mesh.detailMeshes = detail.meshes;
  mesh.detailVerts = detail.verts, mesh.detailVertsCount = detail.nverts;
  mesh.detailTris = detail.tris, mesh.detailTriCount = detail.ntris;
  mesh.walkableHeight = height, mesh.walkableRadius = radius, mesh.walkableClimb = step;
  mesh.cs = wide, mesh.ch = high, mesh.buildBvTree = true;
  return mesh;
}

// Gives the number of corners, or 0 if the path is not whole.
int Find(const dtNavMeshQuery& query, const float* ends, float* corners) {
  static const dtQueryFilter filter;
  static std::array<dtPolyRef, kMostPolygons> corridor;
  const std::array<float, 3> reach = {1, 2, 1};
  std::array<dtPolyRef, 2> polygons{};
  std::array<float, 6> near{};
  query.findNearestPoly(ends, reach.data(), &filter, &polygons[0], &near[0]);
  query.findNearestPoly(ends + 3, reach.data(), &filter, &polygons[1], &near[3]);
  int length = 0, count = 0;
  query.findPath(polygons[0], polygons[1], &near[0], &near[3], &filter, corridor.data(), &length, kMostPolygons);
  if (length == 0 || corridor[length - 1] != polygons[1]) return 0;
  query.findStraightPath(&near[0], &near[3], corridor.data(), length, corners, nullptr, nullptr, &count, kMostPolygons);
  return count;
}

}  // namespace

int main() {
  dtNavMeshCreateParams baked = Bake();
  unsigned char* data = nullptr;
  int size = 0;
  dtNavMesh mesh;
  dtNavMeshQuery query;
  if (!dtCreateNavMeshData(&baked, &data, &size) || dtStatusFailed(mesh.init(data, size, DT_TILE_FREE_DATA))) return 1;
  query.init(&mesh, kMostPolygons);
  std::cout << std::setprecision(9) << baked.polyCount << '\n';
  for (int polygon = 0; polygon < baked.polyCount; ++polygon) {
    const unsigned short* outline = baked.polys + 2 * baked.nvp * polygon;
    for (int nth = 0; nth < baked.nvp && outline[nth] != RC_MESH_NULL_IDX; ++nth) {
      std::for_each_n(baked.verts + 3 * outline[nth], 3, [](unsigned short voxels) { std::cout << voxels << ' '; });
    }
    std::cout << '\n';
  }

  const std::vector<float> pairs = ReadList(6);
  std::vector<float> corners(3 * kMostPolygons);
  for (size_t pair = 0; pair < pairs.size(); pair += 6) {
    std::for_each_n(corners.begin(), 3 * Find(query, &pairs[pair], corners.data()), [](float part) { std::cout << part << ' '; });
    std::cout << '\n';
  }
  for (std::string round; std::cout.flush(), std::cin >> round;) {
    const double before = Seconds();
    for (size_t pair = 0; pair < pairs.size(); pair += 6) Find(query, &pairs[pair], corners.data());
    std::cout << Seconds() - before << '\n';
  }
}
