// Plays the partner's rovers with prediction, and must end with the server's state. Usage: rovers ADDRESS SECONDS
#include "check.h"
#include "game.h"

// The flat forms.
typedef struct {
  int64_t tag;
  double place[2];
  int64_t colour, is_honking;
} Rover;

typedef struct {
  int64_t way[2], horn;
} Stick;

static int64_t space[512], other[512];
static TwHandle client, stick_schema;
static Rover rover;
static uint32_t own;
static uint64_t last_tick;

static void advance(const TwRequest *request, const TwBuffer *data) {
  if (request->count == 0 || request->tick >= last_tick) return;
  Stick stick = {{0, 0}, 0};
  TwBuffer flat = tw_buffer(&stick, sizeof stick);
  TwBytes input = tw_item_bytes(data, tw_item(data, 0));
  if (input.len > 0) OK(tw_decode(stick_schema, input, &flat));
  for (int axis = 0; axis < 2; axis++) rover.place[axis] += (double)stick.way[axis] / 64;
  rover.is_honking = stick.horn;
}

static void serve(void) {
  TwRequest request;
  TW_INIT(request);
  TwBuffer data = tw_buffer(space, sizeof space);
  while (found(tw_match_poll(client, &request, &data))) {
    if (request.kind == TW_ADVANCE) advance(&request, &data);
    if (request.kind == TW_SAVE) OK(tw_match_save(client, own, tw_bytes(&rover, sizeof rover)));
    if (request.kind == TW_LOAD && request.count > 0) {
      TwItem item = tw_item(&data, 0);
      REQUIRE(request.count == 1 && item.id == own && item.len == sizeof rover);
      memcpy(&rover, tw_item_bytes(&data, item).data, sizeof rover);
    }
  }
}

static void compare_with_truth(void) {
  TwBuffer data = tw_buffer(space, sizeof space), truth = tw_buffer(other, sizeof other);
  TwCall call;
  TW_INIT(call);
  call.route = GAME_TRUTH_ROUTE;
  OK(tw_client_call(client, &call, tw_bytes(NULL, 0)));
  REQUIRE(await_event(client, TW_EVENT_ANSWER, &data).code == 0);
  TwHandle schema;
  OK(game_truth_response_schema(&schema));
  OK(tw_decode(schema, tw_filled(&data), &truth));
  uint32_t count, first = 5 * sizeof(TwItem);
  OK(tw_match_scene(client, 0, &count, &data));
  REQUIRE(count == 5 && tw_item(&data, own).kind == TW_ITEM_PREDICTED);
  REQUIRE(data.len - first == truth.len && memcmp(data.data + first, truth.data, truth.len) == 0);
}

int main(int count, char **arguments) {
  REQUIRE(count == 3);
  uint8_t seconds = (uint8_t)atoi(arguments[2]), encoded[8];
  last_tick = 30u * seconds;
  client = connect_through(arguments[1], "4g");
  TwMatchConfig config;
  TW_INIT(config);
  config.mode = TW_MODE_AUTHORITATIVE;
  config.build = tw_text("rovers 1");
  OK(game_thing_schema(&config.entities));
  OK(game_stick_schema(&stick_schema));
  OK(tw_client_set_match(client, &config));
  TwBuffer data = tw_buffer(space, sizeof space), input = tw_buffer(encoded, sizeof encoded);
  await_event(client, TW_EVENT_CONNECTED, &data);
  join(client, "rovers", tw_bytes(&seconds, 1));
  TwEvent event = await_event(client, TW_EVENT_ENTERED, &data);
  own = (uint32_t)event.seat;

  TwMatchStats stats;
  TW_INIT(stats);
  for (; stats.tick < last_tick + 90; nap(8)) {
    while (found(tw_poll(client, &event, &data))) REQUIRE(event.kind != TW_EVENT_CLOSED && event.kind != TW_EVENT_PUT_OUT);
    Stick stick = {{(int64_t)(stats.tick / 15 % 17) - 8, -1}, 0};
    OK(tw_encode(stick_schema, tw_bytes(&stick, sizeof stick), &input));
    found(tw_match_input(client, tw_filled(&input), 0));
    OK(tw_match_update(client));
    serve();
    uint32_t drawn;
    found(tw_match_scene(client, 0, &drawn, &data));
    found(tw_match_stats(client, &stats));
  }
  compare_with_truth();
  // There is a gust in every 150 ticks. A wrong prediction would be corrected in nearly all.
  REQUIRE(stats.rollbacks >= last_tick / 300 && stats.rollbacks < last_tick / 10);
  printf("C ends with the server's state, after %d corrections\n", (int)stats.rollbacks);
  return tw_close_all();
}
