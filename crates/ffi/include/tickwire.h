/* The tickwire client, transport and deterministic kit. docs/c.md is the guide. */

#ifndef TICKWIRE_H
#define TICKWIRE_H

/* Generated from crates/ffi/src by bindings/renew. */

#include <stddef.h>
#include <stdint.h>
#include <string.h>

// Zeroes a struct that can grow, and sets its size: TwConfig config; TW_INIT(config);
#define TW_INIT(it) (memset(&(it), 0, sizeof(it)), (it).size = (uint32_t)sizeof(it))

// The request must act once, however often it is sent.
#define TW_CRITICAL 1

// Join as a spectator.
#define TW_WATCH 1

// Join the only room of that kind and label.
#define TW_NAMED 2

// Messages can be sent to `peer`. For a client the data is a `Welcome`, and `id` the room that holds its seat, or 0. It comes again, with `code` 1, if another node of a cluster has taken it in.
#define TW_EVENT_CONNECTED 1

// The server has no room yet, and `id` is the client's place in its queue.
#define TW_EVENT_QUEUED 2

// `peer` is out of reach. Reliable messages and calls wait.
#define TW_EVENT_INTERRUPTED 3

// It is in reach again.
#define TW_EVENT_RESTORED 4

// The session with `peer` is over. The data says why, and `code` is the other side's for it, or `TW_CODE_CLOSED`.
#define TW_EVENT_CLOSED 5

// The data has come on `channel`, from `peer` or from the room.
#define TW_EVENT_MESSAGE 6

// `peer` has been handed message `id` of `channel`.
#define TW_EVENT_RECEIPT 7

// That message, which is the data, was given up.
#define TW_EVENT_UNCONFIRMED 8

// Call `id` has ended. If `code` is 0, the data is its response; if `TW_OWN_ERROR`, its error behind a tag; and else the failure's text.
#define TW_EVENT_ANSWER 9

// The data is a message of `route` that was not asked for.
#define TW_EVENT_PUSH 10

// The player is in room `id`, in `seat`. The data is an `Entered`.
#define TW_EVENT_ENTERED 11

// The player is out of the room. The data is a `Left`.
#define TW_EVENT_LEFT 12

// The data is frame `id` of `seat`'s voice.
#define TW_EVENT_VOICE 13

// The relay has done something at `tick`, such as a pause. The data is a `Note`.
#define TW_EVENT_NOTE 14

// What `tw_match_ask` asked for was not done. The data says why.
#define TW_EVENT_DENIED 15

// The state of `seat` has differed after `tick`, and is being restored. The data says so, and names the sections.
#define TW_EVENT_DESYNC 16

// The game has run the match's last tick.
#define TW_EVENT_FINISHED 17

// This machine is out of the match. The data says why.
#define TW_EVENT_PUT_OUT 18

// The prediction of entity `id` for `tick` was wrong. The data names the field.
#define TW_EVENT_CORRECTED 19

// This machine moves entity `id` from now on.
#define TW_EVENT_LENT 20

// The server has taken it back.
#define TW_EVENT_RECALLED 21

// The data is effect `id` of `tick`. It comes with `code` `TW_PREDICTED`, and then `TW_CONFIRMED` or `TW_CANCELLED`.
#define TW_EVENT_EFFECT 22

// The `code` of an answer that is the request's own error.
#define TW_OWN_ERROR 65536

// 1.
#define TW_ONE 4294967296

// Half a turn.
#define TW_PI 13493037705

// A diagonal step may brush one wall.
#define TW_CUT_CORNERS 1

// If the goal cannot be reached, the path ends at the nearest cell that can.
#define TW_OR_NEAREST 2

// Corners that a straight line can do without are dropped.
#define TW_SMOOTHED 4

// Nothing moves it.
#define TW_STATIC 0

// Its velocity alone does.
#define TW_KINEMATIC 1

// Gravity and contacts do.
#define TW_DYNAMIC 2

// Contacts can turn it.
#define TW_TURNS 1

// It sleeps when it is at rest.
#define TW_MAY_SLEEP 2

// It pushes nothing, and tells of the moving bodies that overlap it.
#define TW_SENSOR 4

// However fast, it does not pass through dynamic bodies.
#define TW_BULLET 8

// No shape's key and no body's id.
#define TW_NOBODY -1

// A channel is a class plus a number. At most once, in any order.
#define TW_UNRELIABLE 256

// At most once, and never older than one that has come.
#define TW_LATEST 512

// Sent again until its deadline.
#define TW_TIMELY 768

// Exactly once, in any order.
#define TW_RELIABLE 1024

// Exactly once, in order.
#define TW_ORDERED 1280

// Accept whoever answers, though someone on the path can then pose as the server.
#define TW_UNPINNED 1

// Have no thread, and work only within `tw_poll`, which must then be called every few milliseconds.
#define TW_POLLED 2

// Give the entities just as the server last told them, for the game's step.
#define TW_NEWEST 1

// Only inputs travel, and a tick runs when all of its have come.
#define TW_MODE_LOCKSTEP 1

// The same, but the game runs on time with a guess, and again if that was wrong.
#define TW_MODE_ROLLBACK 2

// The server runs the game, and this machine predicts the player's own entities.
#define TW_MODE_AUTHORITATIVE 3

// The server runs the game, and this machine only draws it.
#define TW_MODE_UNPREDICTED 4

// Make the world as it is before tick 0. The data is the match's `Header`, and `count` its seats.
#define TW_START 1

// Tell the match the world: by `tw_match_section` and `tw_match_object`, or on an authoritative server by `tw_match_save`.
#define TW_SAVE 2

// Replace the world: by the same first two, or on an authoritative server by the items, which are all that this machine moves.
#define TW_LOAD 3

// Run `tick`. The items are the input of each seat that is not empty, and then the commands. In a prediction, only this player's.
#define TW_ADVANCE 4

// Of a tick or an effect: it is a guess.
#define TW_PREDICTED 1

// It is final.
#define TW_CONFIRMED 2

// The effect did not happen after all.
#define TW_CANCELLED 4

// The tick has run before, or runs to catch up, so show and sound nothing of it.
#define TW_REPLAYING 8

// The game's clock stands. Take commands, and move nothing.
#define TW_SOFT_PAUSED 16

// A player's input. It is empty until their first.
#define TW_ITEM_PLAYER 1

// A bot's.
#define TW_ITEM_BOT 2

// A command.
#define TW_ITEM_COMMAND 3

// An entity that this machine moves, ahead of the server.
#define TW_ITEM_PREDICTED 4

// One as the server has told it, or between two such.
#define TW_ITEM_INTERPOLATED 5

// One past the server's last word.
#define TW_ITEM_EXTRAPOLATED 6

// The version of the ABI. It goes up when something is added, and a library serves every earlier one.
#define TW_VERSION 1

// It is done.
#define TW_OK 0

// There is nothing, or nothing yet. It is no error.
#define TW_NONE 1

// A pointer that is needed is null.
#define TW_ERROR_NULL -1

// A buffer is too short. Its `len` says what is needed, and nothing is lost: call again.
#define TW_ERROR_SHORT_BUFFER -2

// The handle has been closed, or was never open.
#define TW_ERROR_STALE_HANDLE -3

// The handle is of another kind.
#define TW_ERROR_WRONG_HANDLE -4

// The library is older than the header, or a struct's `size` is not set.
#define TW_ERROR_VERSION -5

// An argument cannot be used.
#define TW_ERROR_INVALID -6

// A queue or a table is full. Try again later.
#define TW_ERROR_FULL -7

// That cannot be done now, as before a login or outside a room.
#define TW_ERROR_NOT_NOW -8

// The system or the network has failed.
#define TW_ERROR_SYSTEM -9

// The server has refused.
#define TW_ERROR_REFUSED -10

// The library has a bug. Close the handle, which can do no more.
#define TW_ERROR_PANIC -11

// `TW_OK`, `TW_NONE`, or an error, which is under 0 and has its cause in `tw_error`.
typedef int32_t TwStatus;

// Bytes, or UTF-8 with no 0 at its end, that a call reads. `data` may be null if `len` is 0.
typedef struct TwBytes {
  const uint8_t *data;
  size_t len;
} TwBytes;

// The settings of a client or a host. What is 0 or empty has its default.
typedef struct TwConfig {
  uint32_t size;
  // `TW_UNPINNED` and `TW_POLLED`.
  uint32_t flags;
  // To dial or to listen on, with commas between, such as `example.com:7777,tcp://example.com:7777`.
  struct TwBytes addresses;
  // To dial, the server's public key. To listen, its secret one; default: a new one.
  struct TwBytes key;
  // To dial, a connect token, in the place of the key.
  struct TwBytes token;
  // `fast`, `lean` or `off`: how much is spent on rebuilding lost packets.
  struct TwBytes repair;
  // A bad network to test on, such as `4g`.
  struct TwBytes link;
  // A client's build, for the server's metrics.
  struct TwBytes label;
  uint64_t link_seed;
  // That of the game's protocol which a client speaks. Default 1.
  uint32_t version;
  // The most that a host takes. Default 16,384.
  uint32_t max_peers;
  // In a browser: where the hashes of the server's certificates are asked for, or those themselves.
  struct TwBytes certificates;
} TwConfig;

// Names something that is open, until `tw_close`. It is never 0. Any thread may use it, and calls on one handle take turns.
typedef uint32_t TwHandle;

// A request. The call that sends it sets `id` and the key.
typedef struct TwCall {
  uint32_t size;
  uint32_t route;
  // `TW_CRITICAL`, if the schema says so.
  uint32_t flags;
  // Default 15 s.
  uint32_t timeout_ms;
  // For a critical one that repeats a call, of this session or an earlier one: that call's. It then gets the same answer.
  uint64_t key_high;
  uint64_t key_low;
  // That of its `TW_EVENT_ANSWER`.
  uint64_t id;
} TwCall;

// Which room to join: by its id, by its code, or else any of a kind, label and set-up.
typedef struct TwRoom {
  uint32_t size;
  // `TW_WATCH` and `TW_NAMED`.
  uint32_t flags;
  uint64_t id;
  struct TwBytes code;
  struct TwBytes kind;
  struct TwBytes label;
  struct TwBytes setup;
} TwRoom;

// Room that a call fills, and whose `len` it sets. If there is a byte to spare, a 0 follows.
typedef struct TwBuffer {
  uint8_t *data;
  size_t capacity;
  size_t len;
} TwBuffer;

// A number in steps of 2^-32. A result is the nearest step, and one that is too large is the largest or the least number.
typedef int64_t TwFixed;

// A point or a direction in a plane.
typedef struct TwVec2 {
  TwFixed x;
  TwFixed y;
} TwVec2;

// One in space.
typedef struct TwVec3 {
  TwFixed x;
  TwFixed y;
  TwFixed z;
} TwVec3;

// A column and a row, from 0.
typedef struct TwCell {
  int32_t x;
  int32_t y;
} TwCell;

// A search of a grid.
typedef struct TwQuery {
  uint32_t size;
  // `TW_CUT_CORNERS`, `TW_OR_NEAREST` and `TW_SMOOTHED`.
  uint32_t flags;
  struct TwCell from;
  struct TwCell to;
  // What a turn of 45 degrees costs, in cells.
  TwFixed turn_cost;
} TwQuery;

// All that is within `radius` of some points: one for a circle, two for a capsule, and up to eight for a convex polygon.
typedef struct TwShape {
  uint64_t count;
  TwFixed radius;
  // The x and the y of each.
  int64_t points[16];
} TwShape;

// All of a body but its shape. Get it, change it, and set it.
typedef struct TwBody {
  uint32_t size;
  // `TW_STATIC`, `TW_KINEMATIC` or `TW_DYNAMIC`.
  uint32_t kind;
  // Of its centre of mass.
  struct TwVec2 place;
  TwFixed angle;
  struct TwVec2 velocity;
  TwFixed spin;
  TwFixed mass;
  TwFixed friction;
  TwFixed restitution;
  TwFixed damping;
  TwFixed gravity_scale;
  // Two bodies meet if each is on a layer of the other's mask.
  uint32_t layers;
  uint32_t mask;
  // `TW_TURNS`, `TW_MAY_SLEEP`, `TW_SENSOR` and `TW_BULLET`.
  uint64_t flags;
} TwBody;

// How a slide went.
typedef struct TwSlid {
  // From where it began to where it ended.
  struct TwVec2 way;
  // The direction out of each wall that it met, or zero. One that points up is a floor.
  struct TwVec2 first_normal;
  struct TwVec2 second_normal;
  struct TwVec2 third_normal;
} TwSlid;

// Which shapes a question is about.
typedef struct TwFilter {
  // Those on any of these layers, which are bits.
  uint64_t layers;
  // But not this one: whoever asks, or `TW_NOBODY`.
  int64_t except;
} TwFilter;

// What a ray or a shape has met.
typedef struct TwHit {
  // A shape's key, or a body's id.
  uint64_t key;
  // How much of its way it had gone, from 0 to 1.
  TwFixed share;
  // The direction out of what it met.
  struct TwVec2 normal;
} TwHit;

// Names a timer. No later one has it.
typedef struct TwTimer {
  uint64_t due;
  uint64_t number;
} TwTimer;

// Something that has happened. Its kind says which fields count. Pass over a kind that you do not know.
typedef struct TwEvent {
  uint32_t size;
  // A `TW_EVENT_`.
  uint32_t kind;
  uint32_t code;
  uint32_t channel;
  uint32_t route;
  // -1 for a spectator.
  int32_t seat;
  uint64_t peer;
  uint64_t id;
  uint64_t tick;
} TwEvent;

// The state of the link to one peer. Bytes are UDP payload.
typedef struct TwStats {
  uint32_t size;
  // 0 for UDP, 1 TCP, 2 WebSocket, 3 WebSocket in TLS, 4 QUIC, 5 WebTransport, and 7 a relay.
  uint32_t carrier;
  uint64_t round_trip_us;
  uint64_t jitter_us;
  // The share of recent packets that did not reach the peer, from 0 to 1.
  double loss;
  // Bytes a second.
  uint64_t send_rate;
  uint64_t receive_rate;
  uint64_t packets_sent;
  uint64_t packets_received;
  uint64_t packets_lost;
  uint64_t packets_rebuilt;
  uint64_t bytes_sent;
  uint64_t bytes_received;
  // Those that are unsent or unconfirmed.
  uint64_t bytes_queued;
} TwStats;

// Who logs in. Give `device`, `email` and `password`, `issuer` and `token`, or `refresh_token`.
typedef struct TwLogin {
  uint32_t size;
  // It is 0.
  uint32_t flags;
  // A guest's secret: make it at random, and keep it.
  struct TwBytes device;
  struct TwBytes email;
  struct TwBytes password;
  struct TwBytes issuer;
  struct TwBytes token;
  struct TwBytes refresh_token;
} TwLogin;

// Something that the game must do before its client is polled or updated again. The data that comes with it has `count` items.
typedef struct TwRequest {
  uint32_t size;
  // `TW_START`, `TW_SAVE`, `TW_LOAD` or `TW_ADVANCE`.
  uint32_t kind;
  // For `TW_ADVANCE`: `TW_PREDICTED` or `TW_CONFIRMED`, `TW_REPLAYING` and `TW_SOFT_PAUSED`.
  uint32_t flags;
  uint32_t count;
  uint64_t tick;
  // For `TW_START`: that of the game's random numbers.
  uint64_t seed;
} TwRequest;

// How a match is going.
typedef struct TwMatchStats {
  uint32_t size;
  // The player's, or -1.
  int32_t seat;
  // The tick that the game runs next.
  uint64_t tick;
  // The ticks before this one are final.
  uint64_t confirmed;
  // How often the game has gone back, and the ticks that it ran again.
  uint64_t rollbacks;
  uint64_t replayed_ticks;
  // The ticks that were due and had to wait for the network.
  uint64_t stalled_ticks;
  uint64_t round_trip_us;
  // How far lockstep runs behind, or other entities are drawn behind.
  uint64_t delay_us;
  // Of a replay: how many checksums have been compared, and the first tick whose was wrong, or -1.
  uint64_t checksums;
  int64_t wrong_tick;
} TwMatchStats;

// The settings of a match.
typedef struct TwMatchConfig {
  uint32_t size;
  // A `TW_MODE_`.
  uint32_t mode;
  // The game and its version, such as `sumo 1`. All machines of a match need the same.
  struct TwBytes build;
  // And the same of this, which is whatever else decides how the game runs, such as its map.
  struct TwBytes content;
  // The form that an authoritative server's entities must have. Default: any.
  TwHandle entities;
  // For lockstep: how far it runs behind. Default: as far as the network needs.
  uint32_t buffer_ms;
  // For rollback: how many ticks later the player's own input counts, and how many of another's may be guessed. With no `window`, 2 and 10.
  uint32_t input_delay;
  uint32_t window;
  // The kind of room that is played so. Default: any, so give it if there is also a lobby.
  struct TwBytes kind;
} TwMatchConfig;

// A buffer of items begins with one of these for each. Read them with `tw_item` and `tw_item_bytes`.
typedef struct TwItem {
  // A seat, or an entity's id.
  uint32_t id;
  // A `TW_ITEM_`.
  uint32_t kind;
  // Where in the buffer its bytes are, at a multiple of 8. An entity's are flat.
  uint32_t offset;
  uint32_t len;
} TwItem;

// Two bodies that have met or parted.
typedef struct TwTouch {
  // The lower id.
  uint64_t first;
  uint64_t second;
  // 1 if they have met, and 0 if they have parted.
  uint64_t has_met;
  // From the first to the second, and where. A parting has neither, and a sensor no point.
  struct TwVec2 normal;
  struct TwVec2 point;
} TwTouch;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Opens a client of a game server. It connects in the background, and can call from `TW_EVENT_CONNECTED` on.
TwStatus tw_client_open(const struct TwConfig *config, TwHandle *handle);

// Sends a request, as `tw_encode` has made it. Every call gets a `TW_EVENT_ANSWER`.
TwStatus tw_client_call(TwHandle client, struct TwCall *call, struct TwBytes request);

// Gives a call up, so that its answer is `TW_CODE_CANCELLED`. It is `TW_NONE` if it has one already.
TwStatus tw_client_cancel(TwHandle client, uint64_t id);

// Sends a message that wants no answer.
TwStatus tw_client_notify(TwHandle client, uint32_t route, struct TwBytes message);

// Calls `Join`, and gives the call's id if `id` is not null. `TW_EVENT_ENTERED` comes before its answer.
TwStatus tw_client_join(TwHandle client, const struct TwRoom *room, uint64_t *id);

// Calls `Search`, in the same way. It ends with `TW_EVENT_ENTERED`, or with a push of `Searching` that says why not.
TwStatus tw_client_find_match(TwHandle client, struct TwBytes mode, struct TwBytes region, uint64_t *id);

// Frees anything. A client or a host tells its peers once, and its thread and sockets are gone when this returns.
TwStatus tw_close(TwHandle handle);

// Closes every handle, as when an editor reloads its scripts.
TwStatus tw_close_all(void);

// Opens a host that accepts peers, with the transport alone. Port 0 takes any free one.
TwStatus tw_host_listen(const struct TwConfig *config, TwHandle *handle);

// Opens a host that dials one, and gives its number for that peer.
TwStatus tw_host_dial(const struct TwConfig *config, TwHandle *handle, uint64_t *peer);

// Gives the addresses and the public key with which a host that listens is dialled.
TwStatus tw_host_contact(TwHandle host, struct TwBuffer *addresses, struct TwBuffer *key);

// Gives all the state of random numbers, timers, a grid, a navmesh, a space or physics. Equal states have equal bytes.
TwStatus tw_save(TwHandle object, struct TwBuffer *bytes);

// Replaces its state by one that was saved, here or elsewhere. After an error it is as it was.
TwStatus tw_restore(TwHandle object, struct TwBytes bytes);

// Gives the CRC-32 of what `tw_save` would.
TwStatus tw_hash(TwHandle object, uint32_t *hash);

// The sum.
TwFixed tw_fixed_add(TwFixed a, TwFixed b);

// The difference.
TwFixed tw_fixed_sub(TwFixed a, TwFixed b);

// The product.
TwFixed tw_fixed_mul(TwFixed a, TwFixed b);

// The quotient. By 0 it is the largest or the least number, or 0 for 0.
TwFixed tw_fixed_div(TwFixed a, TwFixed b);

// The square root, and 0 for a negative number.
TwFixed tw_fixed_sqrt(TwFixed a);

// The sine, of radians.
TwFixed tw_fixed_sin(TwFixed a);

// The cosine.
TwFixed tw_fixed_cos(TwFixed a);

// The tangent.
TwFixed tw_fixed_tan(TwFixed a);

// The angle that has this sine.
TwFixed tw_fixed_asin(TwFixed a);

// The angle that has this cosine.
TwFixed tw_fixed_acos(TwFixed a);

// The angle of a point, from -pi to pi.
TwFixed tw_fixed_atan2(TwFixed y, TwFixed x);

// The dot product.
TwFixed tw_vec2_dot(struct TwVec2 a, struct TwVec2 b);

// Its length.
TwFixed tw_vec2_length(struct TwVec2 a);

// Its direction with a length of 1. Zero stays zero.
struct TwVec2 tw_vec2_normalized(struct TwVec2 a);

// The dot product.
TwFixed tw_vec3_dot(struct TwVec3 a, struct TwVec3 b);

// Its length.
TwFixed tw_vec3_length(struct TwVec3 a);

// Its direction with a length of 1. Zero stays zero.
struct TwVec3 tw_vec3_normalized(struct TwVec3 a);

// Turned by an angle, from x toward y.
struct TwVec2 tw_vec2_rotated(struct TwVec2 a, TwFixed angle);

// The cross product.
struct TwVec3 tw_vec3_cross(struct TwVec3 a, struct TwVec3 b);

// Opens a grid, from a byte for each cell, row by row: 0 for a wall, 1 for open ground, and more for ground that is so much slower.
TwStatus tw_grid_open(uint32_t width,
                      struct TwBytes costs,
                      TwHandle *handle);

// Gives a box of cells a new cost, from one corner to the other. A change of walls surveys the whole grid.
TwStatus tw_grid_set(TwHandle grid, struct TwCell from, struct TwCell to, uint8_t cost);

// Gives a cell's cost, which is 0 outside the grid.
TwStatus tw_grid_cost(TwHandle grid, struct TwCell cell, uint8_t *cost);

// Gives a shortest path as `TwCell`s: the start, each corner and the end. It is `TW_NONE` if walls leave none.
TwStatus tw_grid_find(TwHandle grid, const struct TwQuery *query, struct TwBuffer *corners);

// Opens a navmesh, from the bytes of a file that `tickwire navmesh bake` has made.
TwStatus tw_navmesh_open(struct TwBytes file, TwHandle *handle);

// Gives a shortest path as `TwVec3`s, in the same way. It is `TW_NONE` if there is none, or an end is over 1 from the mesh.
TwStatus tw_navmesh_find(TwHandle mesh,
                         struct TwVec3 from,
                         struct TwVec3 to,
                         struct TwBuffer *corners);

// Gives the point of the mesh that is nearest to one. It is `TW_NONE` if none is within `reach`.
TwStatus tw_navmesh_nearest(TwHandle mesh, struct TwVec3 point, TwFixed reach, struct TwVec3 *nearest);

// Opens a world of bodies whose step is `tick` seconds, in so many `substeps`. Keep to about 240 of those a second.
TwStatus tw_physics_open(struct TwVec2 gravity, TwFixed tick, uint8_t substeps, TwHandle *handle);

// Adds a body at rest, where its shape is. No later one has its id.
TwStatus tw_physics_insert(TwHandle physics, uint32_t kind, const struct TwShape *shape, uint64_t *id);

// Takes one out, or is `TW_NONE`.
TwStatus tw_physics_remove(TwHandle physics, uint64_t id);

// Reads one, or is `TW_NONE`.
TwStatus tw_physics_get(TwHandle physics, uint64_t id, struct TwBody *body);

// Changes one, and wakes it.
TwStatus tw_physics_set(TwHandle physics, uint64_t id, const struct TwBody *body);

// Strikes one at a point of the world.
TwStatus tw_physics_strike(TwHandle physics, uint64_t id, struct TwVec2 impulse, struct TwVec2 at);

// Moves a character at once by `way`, along the bodies in its mask.
TwStatus tw_physics_slide(TwHandle physics, uint64_t id, struct TwVec2 way, struct TwSlid *slid);

// Advances by a tick.
TwStatus tw_physics_step(TwHandle physics);

// Gives a `TwTouch` for each two bodies that had met or parted as the last step began.
TwStatus tw_physics_touches(TwHandle physics, struct TwBuffer *touches);

// Gives the id of every body, in order, each as a `uint64_t`.
TwStatus tw_physics_bodies(TwHandle physics, struct TwBuffer *ids);

// Opens a source of random numbers, which gives the same for a seed everywhere and for good. It keeps no secret.
TwStatus tw_random_open(uint64_t seed, TwHandle *handle);

// Draws 64 bits.
TwStatus tw_random_next(TwHandle random, uint64_t *number);

// Draws one of `count` numbers from 0, all equally likely.
TwStatus tw_random_below(TwHandle random, uint64_t count, uint64_t *number);

// Draws a number from the lower of two up to the higher, but not that.
TwStatus tw_random_between(TwHandle random, TwFixed a, TwFixed b, TwFixed *number);

// Opens a space, which keeps shapes under your keys and moves none.
TwStatus tw_space_open(TwHandle *handle);

// Adds a shape on some layers, or moves or changes it. A key is an index, so keep them dense.
TwStatus tw_space_set(TwHandle space, uint32_t key, const struct TwShape *shape, uint32_t layers);

// Takes one out, or is `TW_NONE`.
TwStatus tw_space_remove(TwHandle space, uint32_t key);

// Gives the first thing that a shape touches as it moves by `way`, in a space or in physics, or is `TW_NONE`. A point is a ray.
TwStatus tw_sweep(TwHandle space,
                  const struct TwShape *shape,
                  struct TwVec2 way,
                  struct TwFilter filter,
                  struct TwHit *hit);

// Gives the keys of all that a shape overlaps, in order, each as a `uint64_t`.
TwStatus tw_overlaps(TwHandle space, const struct TwShape *shape, struct TwFilter filter, struct TwBuffer *keys);

// Says how far a shape gets that moves by `way`, and goes along whatever it meets.
TwStatus tw_slide(TwHandle space,
                  const struct TwShape *shape,
                  struct TwVec2 way,
                  struct TwFilter filter,
                  struct TwSlid *slid);

// Opens a set of timers, which each hold a number. They fire in order of tick, and then of scheduling.
TwStatus tw_timers_open(TwHandle *handle);

// Adds one, and names it if `timer` is not null.
TwStatus tw_timers_schedule(TwHandle timers, uint64_t due, uint64_t value, struct TwTimer *timer);

// Takes one out. It is `TW_NONE` if that has fired or was cancelled before.
TwStatus tw_timers_cancel(TwHandle timers, struct TwTimer timer);

// Gives the number of the next that is due by `now`. Call it in each step until it is `TW_NONE`.
TwStatus tw_timers_poll(TwHandle timers, uint64_t now, uint64_t *value);

// The next event of a client or a host, with its data. Call it until it is `TW_NONE`, at least once a frame.
TwStatus tw_poll(TwHandle link, struct TwEvent *event, struct TwBuffer *data);

// Queues a message: a host's for a peer, or a client's for its room, with any `peer`. A client's on `TW_TIMELY + 6` is voice.
// A host that gives `receipt` gets the message's id there, and later an event of what became of it.
TwStatus tw_send(TwHandle link,
                 uint64_t peer,
                 uint32_t channel,
                 struct TwBytes data,
                 uint64_t *receipt);

// Sends what is queued, now. Otherwise it leaves with the next `tw_poll`.
TwStatus tw_flush(TwHandle link);

// Tells all peers that this side will be silent, as when an app goes to the background. Its sessions are kept for 5 minutes.
TwStatus tw_suspend(TwHandle link);

// Ends that.
TwStatus tw_resume(TwHandle link);

// Says that the device has another network, so that a session moves to it at once.
TwStatus tw_network_changed(TwHandle link);

// Ends a session once what was sent has arrived, and `TW_EVENT_CLOSED` follows. A client gives up its seat. A host may say why.
TwStatus tw_disconnect(TwHandle link,
                       uint64_t peer,
                       struct TwBytes why);

// Reads a link's statistics. It is `TW_NONE` while there is no connection.
TwStatus tw_stats(TwHandle link, uint64_t peer, struct TwStats *stats);

// Makes the body to POST to a server's `/v1/login`, or with a `refresh_token` to its `/v1/refresh`.
TwStatus tw_login_body(const struct TwLogin *login, struct TwBuffer *body);

// Opens the server's answer to that, whatever its status was. The cause of a `TW_ERROR_REFUSED` begins with its code, such as `BANNED`.
TwStatus tw_account_open(struct TwBytes answer,
                         TwHandle *handle);

// Gives one of its fields as text, or `TW_NONE`: `player`, `access_token`, `refresh_token`, `room`, and for a
// `TwConfig` the `connect_token` and those `addresses` that this library can dial.
TwStatus tw_account_field(TwHandle account, struct TwBytes name, struct TwBuffer *text);

// Begins a frame: takes the input, and settles which ticks are due. Call it after `tw_poll`, and then `tw_match_poll`.
TwStatus tw_match_update(TwHandle client);

// The next request, with its data. A save or a load that was left half done is an error, and `TW_EVENT_PUT_OUT` follows.
// At `TW_NONE` the frame's messages have left. A game that is catching up may stop
// before that, once it has served a `TW_ADVANCE` that is `TW_CONFIRMED`.
TwStatus tw_match_poll(TwHandle game,
                       struct TwRequest *request,
                       struct TwBuffer *data);

// Sets what the player holds, in up to 63 bytes. It is `TW_NONE` while they are not playing. For an authoritative
// server, `buttons` has a bit for each that is down, so that no tap is lost.
TwStatus tw_match_input(TwHandle client, struct TwBytes input, uint64_t buttons);

// Has a command of up to 16 KiB run exactly once.
TwStatus tw_match_command(TwHandle client, struct TwBytes command);

// Asks the relay for a `Change`, such as a pause. `TW_EVENT_NOTE` or `TW_EVENT_DENIED` follows.
TwStatus tw_match_ask(TwHandle client, struct TwBytes change);

// Calls `Report`: the game ended with `tick`, and this came of it. It is `TW_NONE` until that tick is final, so call it in each frame until it is not.
TwStatus tw_match_report(TwHandle client,
                         uint64_t tick,
                         struct TwBytes result,
                         uint64_t *id);

// Reads that. It is `TW_NONE` until the match has let this machine in.
TwStatus tw_match_stats(TwHandle game, struct TwMatchStats *stats);

// Gives an authoritative server's entities as items, in order of id. With no `flags` they are as they should be drawn in this
// frame: the player's own predicted, the others interpolated, and corrections eased out. It is `TW_NONE` outside such a match.
TwStatus tw_match_scene(TwHandle client,
                        uint32_t flags,
                        uint32_t *count,
                        struct TwBuffer *items);

// Opens the form of those entities, as the server has told it. It is `TW_NONE` before `TW_START`.
TwStatus tw_match_schema(TwHandle client, TwHandle *handle);

// Has each room that a client enters from now on played as a match. A relayed one can also begin in the room that it is in.
// With a null `config`, their play comes as messages again.
TwStatus tw_client_set_match(TwHandle client,
                             const struct TwMatchConfig *config);

// Makes the `Header` of a match with the default rules, which is the set-up of a `lockstep` or a `rollback` room.
TwStatus tw_match_header(const struct TwMatchConfig *config,
                         uint32_t hertz,
                         uint32_t players,
                         struct TwBytes setup,
                         struct TwBuffer *header);

// Opens a replay file of the config's build as a match, whose requests run it flat out and compare its checksums.
TwStatus tw_replay_open(const struct TwMatchConfig *config, struct TwBytes file, TwHandle *handle);

// Saves the first `len` bytes of `data` as a section of the world, or for `TW_LOAD` fills it. Every save and load has the same
// sections in the same order. With a `schema` they are a flat value, whose fields a desync names; with 0, up to 16 MiB of any bytes.
TwStatus tw_match_section(TwHandle game,
                          struct TwBytes name,
                          TwHandle schema,
                          struct TwBuffer *data);

// The same for a section that is random numbers, timers, a grid, a space or physics.
TwStatus tw_match_object(TwHandle game, struct TwBytes name, TwHandle object);

// Answers a `TW_SAVE` of a prediction with one flat entity: the player's own, one that they have spawned, or one that is lent.
TwStatus tw_match_save(TwHandle client,
                       uint32_t id,
                       struct TwBytes entity);

// Adds an encoded effect to the tick that is being predicted. It comes back as `TW_EVENT_EFFECT`, once however often that tick is run.
TwStatus tw_match_effect(TwHandle client,
                         struct TwBytes effect);

// Opens the form of a type, from the description that `tickwire schema gen` has written.
TwStatus tw_schema_open(struct TwBytes description, TwHandle *handle);

// Makes the bytes that are sent of a flat value. It fails for a field that is out of its range, and names that.
TwStatus tw_encode(TwHandle schema, struct TwBytes flat, struct TwBuffer *bytes);

// Undoes that.
TwStatus tw_decode(TwHandle schema, struct TwBytes bytes, struct TwBuffer *flat);

// Gives the part of a flat value at a path, such as `room.code`: the bytes of a text or a list of bytes, and else its words.
// It is `TW_NONE` if the value has no such part.
TwStatus tw_field(TwHandle schema,
                  struct TwBytes flat,
                  struct TwBytes path,
                  struct TwBuffer *part);

// The same as doubles in the field's own unit: one for a number, a bool or an enum, and more for a vector or a rotation.
TwStatus tw_numbers(TwHandle schema,
                    struct TwBytes flat,
                    struct TwBytes path,
                    struct TwBuffer *doubles);

// The cause of this thread's last error, in UTF-8. It lasts until the next.
const char *tw_error(void);

// Fails unless this library serves the header that the program was built with. Call it first, with `TW_VERSION`.
TwStatus tw_check_version(uint32_t version);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TICKWIRE_H */

#ifndef TICKWIRE_H_HELPERS
#define TICKWIRE_H_HELPERS
static inline TwBytes tw_bytes(const void *data, size_t len) {
  TwBytes bytes = {(const uint8_t *)data, len};
  return bytes;
}

static inline TwBytes tw_text(const char *text) { return tw_bytes(text, text ? strlen(text) : 0); }

static inline TwBuffer tw_buffer(void *data, size_t capacity) {
  TwBuffer buffer = {(uint8_t *)data, capacity, 0};
  return buffer;
}

// What a call has put in a buffer.
static inline TwBytes tw_filled(const TwBuffer *buffer) { return tw_bytes(buffer->data, buffer->len); }

static inline TwItem tw_item(const TwBuffer *buffer, uint32_t place) {
  TwItem item;
  memcpy(&item, buffer->data + place * sizeof item, sizeof item);
  return item;
}

static inline TwBytes tw_item_bytes(const TwBuffer *buffer, TwItem item) {
  return tw_bytes(buffer->data + item.offset, item.len);
}
#endif
