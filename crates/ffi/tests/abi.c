// The ABI from C: bad input, the transport, calls, rollback and the kit. Usage: abi ADDRESS, of the partner
#include "check.h"
#include "game.h"
#include "tickwire_protocol.h"

static int64_t space[1024], other[1024];

static void bad_input_is_an_error_that_names_its_cause(void) {
  OK(tw_check_version(TW_VERSION));
  FAILS(tw_check_version(TW_VERSION + 1), TW_ERROR_VERSION, "needs version 2");
  TwHandle handle, dice;
  FAILS(tw_client_open(NULL, &handle), TW_ERROR_NULL, "`config` is null");
  FAILS(tw_random_open(1, NULL), TW_ERROR_NULL, "`handle` is null");
  FAILS(tw_schema_open(tw_bytes(NULL, 3), &handle), TW_ERROR_NULL, "`description`");
  FAILS(tw_schema_open(tw_text("\xff"), &handle), TW_ERROR_INVALID, "schema");

  struct {
    TwConfig known;
    uint64_t added;
  } newer;
  memset(&newer, 0, sizeof newer);
  FAILS(tw_host_listen(&newer.known, &handle), TW_ERROR_VERSION, "TW_INIT");
  newer.known.size = sizeof newer;
  newer.known.addresses = tw_text("127.0.0.1:0");
  FAILS(tw_client_open(&newer.known, &handle), TW_ERROR_INVALID, "unpinned");
  OK(tw_host_listen(&newer.known, &handle));
  newer.added = 1;
  FAILS(tw_host_listen(&newer.known, &handle), TW_ERROR_VERSION, "does not have");
  newer.known.link = tw_text("6g");
  newer.known.size = sizeof newer.known;
  FAILS(tw_host_listen(&newer.known, &handle), TW_ERROR_INVALID, "`link`");
  // An older header's struct ends before that field.
  newer.known.size = offsetof(TwConfig, key);
  OK(tw_host_listen(&newer.known, &handle));

  OK(tw_random_open(1, &dice));
  TwBuffer small = tw_buffer(space, 3), nowhere = tw_buffer(NULL, 64);
  FAILS(tw_save(dice, &small), TW_ERROR_SHORT_BUFFER, "32 are needed");
  REQUIRE(small.len == 32);
  FAILS(tw_save(dice, &nowhere), TW_ERROR_NULL, "data");
  FAILS(tw_physics_step(dice), TW_ERROR_WRONG_HANDLE, "is not physics");
  FAILS(tw_send(handle, 0, 7, tw_text(""), NULL), TW_ERROR_INVALID, "no channel");
  FAILS(tw_send(handle, UINT64_MAX, TW_ORDERED, tw_text(""), NULL), TW_ERROR_NOT_NOW, "");
  OK(tw_close(dice));
  FAILS(tw_save(dice, &small), TW_ERROR_STALE_HANDLE, "has been closed");
  FAILS(tw_close(dice), TW_ERROR_STALE_HANDLE, "has been closed");
  FAILS(tw_flush(0), TW_ERROR_STALE_HANDLE, "never open");
}

static void two_hosts_talk_in_every_class_and_a_short_buffer_loses_nothing(void) {
  TwConfig config;
  TW_INIT(config);
  config.addresses = tw_text("127.0.0.1:0");
  TwHandle server, client;
  OK(tw_host_listen(&config, &server));
  TwBuffer data = tw_buffer(space, sizeof space), key = tw_buffer(other, sizeof other), small = tw_buffer(other, 2);
  OK(tw_host_contact(server, &data, &key));
  config.addresses = tw_filled(&data);
  config.key = tw_filled(&key);
  uint64_t peer, id;
  OK(tw_host_dial(&config, &client, &peer));
  await_event(client, TW_EVENT_CONNECTED, &data);
  TwEvent event = await_event(server, TW_EVENT_CONNECTED, &data);
  for (uint32_t channel = TW_UNRELIABLE + 3; channel <= TW_ORDERED + 3; channel += TW_UNRELIABLE) {
    OK(tw_send(client, peer, channel, tw_text("hello"), &id));
    OK(tw_flush(client));
    while (tw_poll(server, &event, &small) != TW_ERROR_SHORT_BUFFER) nap(1);
    OK(tw_poll(server, &event, &data));
    REQUIRE(event.kind == TW_EVENT_MESSAGE && event.channel == channel && strcmp((char *)space, "hello") == 0);
  }
  TwEvent receipt;
  do receipt = await_event(client, TW_EVENT_RECEIPT, &data);
  while (receipt.channel != TW_ORDERED + 3);
  REQUIRE(receipt.id == id);
  TwStats stats;
  TW_INIT(stats);
  REQUIRE(found(tw_stats(client, peer, &stats)) && stats.packets_sent >= 5 && stats.size == sizeof stats);
  OK(tw_suspend(client));
  await_event(server, TW_EVENT_INTERRUPTED, &data);
  OK(tw_resume(client));
  await_event(server, TW_EVENT_RESTORED, &data);
  OK(tw_disconnect(server, event.peer, tw_text("bedtime")));
  await_event(client, TW_EVENT_CLOSED, &data);
  REQUIRE(strstr((char *)space, "bedtime"));
}

static TwEvent add(TwHandle client, int64_t a, int64_t b, TwBuffer *data) {
  TwHandle schema;
  OK(game_add_schema(&schema));
  int64_t flat[] = {a, b};
  OK(tw_encode(schema, tw_bytes(flat, sizeof flat), data));
  FAILS(tw_encode(schema, tw_bytes(flat, 8), data), TW_ERROR_INVALID, "ends too soon");
  TwCall call;
  TW_INIT(call);
  call.route = GAME_ADD_ROUTE;
  OK(tw_client_call(client, &call, tw_filled(data)));
  TwEvent answer = await_event(client, TW_EVENT_ANSWER, data);
  REQUIRE(answer.id == call.id);
  return answer;
}

static void a_call_ends_with_its_response_its_own_error_or_a_failure(const char *address) {
  TwHandle client = connect_through(address, ""), schema;
  TwBuffer data = tw_buffer(space, sizeof space), flat = tw_buffer(other, sizeof other);
  await_event(client, TW_EVENT_CONNECTED, &data);
  REQUIRE(add(client, 50, -8, &data).code == 0);
  OK(game_add_response_schema(&schema));
  REQUIRE(found(tw_decode(schema, tw_filled(&data), &flat)) && other[0] == 42);
  REQUIRE(add(client, 50, 57, &data).code == TW_OWN_ERROR);
  OK(game_add_error_schema(&schema));
  OK(tw_decode(schema, tw_filled(&data), &flat));
  REQUIRE(found(tw_field(schema, tw_filled(&flat), tw_text("Game.TooLarge.by"), &data)) && space[0] == 7);
  REQUIRE(!found(tw_field(schema, tw_filled(&flat), tw_text("Game.TooSmall"), &data)));
  join(client, "nothing", tw_text(""));
  REQUIRE(await_event(client, TW_EVENT_ANSWER, &data).code == TW_CODE_NOT_FOUND);

  join(client, "messages", tw_text(""));
  REQUIRE(await_event(client, TW_EVENT_ENTERED, &data).route == TW_ENTERED_ROUTE);
  OK(tw_entered_schema(&schema));
  OK(tw_decode(schema, tw_filled(&data), &flat));
  REQUIRE(found(tw_field(schema, tw_filled(&flat), tw_text("room.kind"), &data)) && strcmp((char *)space, "messages") == 0);
}

// A player of a game that adds its inputs up.
typedef struct {
  TwHandle client, dice;
  uint64_t sum, steps, desyncs;
} Adder;

static void frame(Adder *adder, int cheats) {
  TwBuffer data = tw_buffer(space, sizeof space);
  TwEvent event;
  TW_INIT(event);
  while (found(tw_poll(adder->client, &event, &data))) {
    REQUIRE(event.kind != TW_EVENT_CLOSED && event.kind != TW_EVENT_PUT_OUT);
    adder->desyncs += event.kind == TW_EVENT_DESYNC && strstr((char *)space, "after tick 40") && strstr((char *)space, ": sum[");
  }
  uint8_t input = (uint8_t)(adder->steps / 3);
  found(tw_match_input(adder->client, tw_bytes(&input, 1), 0));
  OK(tw_match_update(adder->client));
  TwRequest request;
  TW_INIT(request);
  while (found(tw_match_poll(adder->client, &request, &data))) {
    if (request.kind == TW_START) OK(tw_random_open(request.seed, &adder->dice));
    if (request.kind == TW_SAVE || request.kind == TW_LOAD) {
      TwBuffer sum = {(uint8_t *)&adder->sum, sizeof adder->sum, sizeof adder->sum};
      OK(tw_match_object(adder->client, tw_text("dice"), adder->dice));
      OK(tw_match_section(adder->client, tw_text("sum"), 0, &sum));
    }
    if (request.kind != TW_ADVANCE) continue;
    uint64_t roll;
    OK(tw_random_below(adder->dice, 6, &roll));
    for (uint32_t place = 0; place < request.count; place++) {
      TwBytes held = tw_item_bytes(&data, tw_item(&data, place));
      adder->sum = adder->sum * 3 + roll + (held.len ? held.data[0] : 0);
    }
    adder->sum += cheats && request.tick == 40;
    adder->steps++;
  }
}

static void a_desync_names_its_section_and_is_mended(const char *address) {
  Adder adders[3];
  TwBuffer data = tw_buffer(space, sizeof space), header = tw_buffer(other, sizeof other);
  for (int place = 0; place < 3; place++) {
    adders[place] = (Adder){.client = connect_through(address, "wifi")};
    TwMatchConfig config;
    TW_INIT(config);
    config.mode = place == 0 ? TW_MODE_LOCKSTEP : TW_MODE_ROLLBACK;
    config.build = tw_text("adder 1");
    OK(tw_client_set_match(adders[place].client, &config));
    OK(tw_match_header(&config, 30, 3, tw_text(""), &header));
    await_event(adders[place].client, TW_EVENT_CONNECTED, &data);
    join(adders[place].client, "lockstep", tw_filled(&header));
  }
  TwMatchStats stats;
  TW_INIT(stats);
  for (; stats.confirmed < 200; nap(5)) {
    for (int place = 0; place < 3; place++) frame(&adders[place], place == 0);
    found(tw_match_stats(adders[1].client, &stats));
  }
  REQUIRE(adders[0].desyncs == 1 && stats.rollbacks > 0);
  for (int place = 0; place < 3; place++) {
    while (!found(tw_match_report(adders[place].client, 199, tw_text("done"), NULL))) frame(&adders[place], 0);
    OK(tw_flush(adders[place].client));
  }
  while (await_event(adders[0].client, TW_EVENT_PUSH, &data).route != TW_VERDICT_ROUTE) continue;
  TwHandle schema;
  OK(tw_verdict_schema(&schema));
  OK(tw_decode(schema, tw_filled(&data), &header));
  REQUIRE(found(tw_field(schema, tw_filled(&header), tw_text("is_disputed"), &data)) && space[0] == 0);
}

static void restored_physics_goes_on_as_the_first_did(void) {
  TwHandle first, second;
  TwVec2 gravity = {0, -10 * TW_ONE};
  OK(tw_physics_open(gravity, tw_fixed_div(TW_ONE, 60 * TW_ONE), 4, &first));
  OK(tw_physics_open(gravity, TW_ONE / 30, 4, &second));
  TwShape floor = {2, 0, {-9 * TW_ONE, 0, 9 * TW_ONE, 0}}, ball = {1, TW_ONE, {0, 3 * TW_ONE}};
  uint64_t id;
  OK(tw_physics_insert(first, TW_STATIC, &floor, &id));
  OK(tw_physics_insert(first, TW_DYNAMIC, &ball, &id));
  TwBuffer saved = tw_buffer(space, sizeof space);
  OK(tw_save(first, &saved));
  FAILS(tw_restore(second, tw_bytes(space, saved.len / 2)), TW_ERROR_INVALID, "");
  OK(tw_restore(second, tw_filled(&saved)));
  uint32_t hashes[2];
  for (int tick = 0; tick < 120; tick++) REQUIRE(found(tw_physics_step(first)) && found(tw_physics_step(second)));
  REQUIRE(found(tw_hash(first, &hashes[0])) && found(tw_hash(second, &hashes[1])) && hashes[0] == hashes[1]);
  TwBody body;
  TW_INIT(body);
  REQUIRE(found(tw_physics_get(second, id, &body)) && llabs(body.place.y - TW_ONE) < TW_ONE / 50);
}

static void only_so_many_calls_wait(const char *address) {
  TwHandle client = connect_through(address, "");
  TwBuffer data = tw_buffer(space, sizeof space);
  await_event(client, TW_EVENT_CONNECTED, &data);
  // A call waits until its answer is polled.
  for (int count = 0; count < 4096; count++) join(client, "nothing", tw_text(""));
  TwRoom room;
  TW_INIT(room);
  room.kind = tw_text("nothing");
  FAILS(tw_client_join(client, &room, NULL), TW_ERROR_FULL, "4,096 calls");
  OK(tw_close(client));
}

static void only_so_many_handles_are_open(void) {
  TwHandle last, refused;
  OK(tw_close_all());
  for (int count = 0; count < 65536; count++) OK(tw_random_open(1, &last));
  FAILS(tw_random_open(1, &refused), TW_ERROR_FULL, "65,536 handles");
  OK(tw_close(last));
  OK(tw_random_open(1, &last));
}

int main(int count, char **arguments) {
  REQUIRE(count == 2);
  bad_input_is_an_error_that_names_its_cause();
  two_hosts_talk_in_every_class_and_a_short_buffer_loses_nothing();
  a_call_ends_with_its_response_its_own_error_or_a_failure(arguments[1]);
  a_desync_names_its_section_and_is_mended(arguments[1]);
  restored_physics_goes_on_as_the_first_did();
  only_so_many_calls_wait(arguments[1]);
  only_so_many_handles_are_open();
  puts("the ABI holds");
  return tw_close_all();
}
